"""One module a picture format. Each has `probe`, `read` and `write`; `unrain.media.pictures` chooses among them."""
