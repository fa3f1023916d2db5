"""`unrain bench`: how fast each model runs on this machine, by each way of using it."""
