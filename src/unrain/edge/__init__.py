"""The camera side: derain locally, upload samples of what is new, and install signed updates."""
