"""Where samples and models lie: a folder, or an S3 bucket."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Protocol

from unrain.errors import UsageError
from unrain.files import write_atomic


class Storage(Protocol):
    """Every failure is an OSError, and a missing key a FileNotFoundError."""

    def put(self, key: str, data: bytes) -> None:
        """Return once `data` would outlast a power cut."""

    def get(self, key: str) -> bytes: ...

    def delete(self, key: str) -> None:
        """A missing key is no error."""

    def older(self, prefix: str, moment: float) -> list[str]:
        """The keys under `prefix` that were written before `moment`."""


class Folder:
    def __init__(self, root: Path) -> None:
        self.root = root

    def put(self, key: str, data: bytes) -> None:
        path = self.root / key
        write_atomic(path, data)
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)

    def get(self, key: str) -> bytes:
        return (self.root / key).read_bytes()

    def delete(self, key: str) -> None:
        (self.root / key).unlink(missing_ok=True)

    def older(self, prefix: str, moment: float) -> list[str]:
        paths = (self.root / prefix).glob("*")
        return [f"{prefix}/{path.name}" for path in paths if path.stat().st_mtime < moment]


class Bucket:
    """Credentials and the endpoint come from the usual AWS_* variables."""

    def __init__(self, url: str) -> None:
        from obstore.store import S3Store

        with _as_os_error():
            self.store = S3Store.from_url(url, retry_config={"max_retries": 3, "retry_timeout": timedelta(seconds=30)})

    def put(self, key: str, data: bytes) -> None:
        with _as_os_error():
            self.store.put(key, data, use_multipart=False)

    def get(self, key: str) -> bytes:
        with _as_os_error():
            return self.store.get(key).bytes().to_bytes()

    def delete(self, key: str) -> None:
        with _as_os_error():
            self.store.delete(key)

    def older(self, prefix: str, moment: float) -> list[str]:
        with _as_os_error():
            found = (item for page in self.store.list(prefix) for item in page)
            return [item["path"] for item in found if item["last_modified"].timestamp() < moment]


@contextmanager
def _as_os_error() -> Iterator[None]:
    from obstore.exceptions import BaseError

    try:
        yield
    except BaseError as error:
        raise OSError(f"S3 failed: {str(error).splitlines()[0]}") from error


def open_storage(place: str, hub: str) -> Storage:
    """One hub's own part of `place`, so that hubs that are given the same place never touch each other's files."""
    if place.startswith("s3://"):
        return Bucket(f"{place.rstrip('/')}/{hub}")
    if "://" in place:
        raise UsageError("the storage must be a folder, or a URL like s3://BUCKET/PREFIX")
    return Folder(Path(place) / hub)
