"""Pictures and video, read and written with their metadata."""
