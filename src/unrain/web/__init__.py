"""What the HTTP service, the edge and the hub share: start-up, guards and the look of their pages."""
