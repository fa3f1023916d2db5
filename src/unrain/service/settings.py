"""What a service offers, and its limits."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    """The options of `unrain serve`."""

    models: tuple[str, ...] = ("quality",)
    """Names or files, offered beside the shipped models. The first is the default."""
    device: str = "auto"
    token: str | None = None
    max_bytes: int = 100_000_000
    max_pixels: int = 64_000_000
    workers: int = 2
    """Pictures in work at once. With two, one is decoded or encoded while the model runs on the other."""
    queue: int = 16
    """Requests that may be uploading or waiting for a worker."""
    upload_seconds: float = 120
    """An upload that takes longer gives up its place in the queue."""
