"""The hub's HTTP routes, one module for each kind of caller, and what they share."""

import asyncio
import tempfile
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Annotated

from fastapi import Depends, Header, HTTPException, Path, Request

from unrain.hub.core import Hub

STALL_SECONDS = 60


async def _hub(request: Request) -> Hub:
    hub: Hub = request.app.state.hub
    return hub


async def _bearer(authorization: Annotated[str, Header()] = "") -> str:
    return authorization.partition(" ")[2].strip()


TheHub = Annotated[Hub, Depends(_hub)]
Bearer = Annotated[str, Depends(_bearer)]
Id = Annotated[int, Path(ge=0, lt=2**31)]


@asynccontextmanager
async def spooled(request: Request) -> AsyncIterator[Callable[[], bytes]]:
    """Receive a body into a temporary file, so that many slow uploads take little memory. Yields its reader."""
    with tempfile.SpooledTemporaryFile(2**18) as file:
        chunks = request.stream()
        try:
            while chunk := await asyncio.wait_for(anext(chunks, b""), STALL_SECONDS):
                file.write(chunk)
        except TimeoutError:
            raise HTTPException(408, "the upload stalled") from None
        file.seek(0)
        yield file.read
