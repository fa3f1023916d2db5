"""The routes of `unrain.protocol`."""

from typing import Annotated

import anyio.to_thread
from fastapi import APIRouter, Header, Request, Response

from unrain import protocol
from unrain.hub import access, fleet, samples
from unrain.hub.routes import Bearer, TheHub, spooled
from unrain.hub.tables import Edge

router = APIRouter()


@router.post(protocol.ENROL)
def enrol(hub: TheHub, enrolment: protocol.Enrolment) -> protocol.Identity:
    return access.enrol(hub, enrolment)


@router.post(protocol.HEARTBEAT)
def heartbeat(hub: TheHub, credential: Bearer, heartbeat: protocol.Heartbeat) -> protocol.Orders:
    return fleet.beat(hub, credential, heartbeat)


@router.put(protocol.SAMPLE)
async def upload(
    hub: TheHub,
    credential: Bearer,
    digest: protocol.Digest,
    request: Request,
    content_length: Annotated[int, Header()] = 0,
) -> protocol.Receipt:
    def admit() -> tuple[Edge, bool]:
        with hub.database.read() as session:
            edge = access.edge_of(session, credential)
            return edge, samples.wanted(hub, session, edge.id, digest, content_length)

    edge, wanted = await anyio.to_thread.run_sync(admit)
    if wanted:
        async with spooled(request) as read:
            await anyio.to_thread.run_sync(
                lambda: samples.accept(hub, edge, digest, read()), limiter=request.app.state.decoders
            )
    return protocol.Receipt(digest=digest)


@router.get(protocol.MODEL)
def download(hub: TheHub, credential: Bearer, digest: protocol.Digest) -> Response:
    with hub.database.read() as session:
        edge = access.edge_of(session, credential)
    return Response(fleet.model_for(hub, edge, digest), media_type="application/octet-stream")
