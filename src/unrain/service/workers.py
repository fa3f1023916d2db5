"""A few threads that derain, and the bounded queue in front of them."""

import asyncio
import math
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

from fastapi import HTTPException, Request
from starlette.requests import ClientDisconnect

T = TypeVar("T")


class Workers:
    """Used from the event loop only."""

    def __init__(self, count: int, queue: int) -> None:
        self.capacity = count + queue
        self.admitted = 0
        self._pool = ThreadPoolExecutor(count, "derain")
        self._free = asyncio.Semaphore(count)
        self._usual_seconds = 0.0

    @property
    def busy(self) -> bool:
        """Whether `run` would have to wait."""
        return self._free.locked()

    @contextmanager
    def place(self) -> Iterator[None]:
        """Hold a place for a request, from before its body is read, so that uploads count against memory too."""
        if self.admitted >= self.capacity:
            wait = {"Retry-After": str(max(math.ceil(self._usual_seconds), 1))}
            raise HTTPException(503, f"the server is busy with {self.admitted} pictures: try again", wait)
        self.admitted += 1
        try:
            yield
        finally:
            self.admitted -= 1

    async def run(self, request: Request, work: Callable[[], T]) -> T:
        """Wait for a worker, and do the work unless the client has given up meanwhile."""
        waited = self.busy
        async with self._free:
            if waited and await request.is_disconnected():
                raise ClientDisconnect
            start = time.perf_counter()
            result = await asyncio.get_running_loop().run_in_executor(self._pool, work)
            self._usual_seconds += (time.perf_counter() - start - self._usual_seconds) / 8
            return result
