"""The routes of `unrain.hub.work`."""

import anyio.to_thread
from fastapi import APIRouter, Depends, Request, Response

from unrain.errors import InputError
from unrain.hub import access, jobs, library, samples, work
from unrain.hub.routes import Bearer, Id, TheHub, spooled
from unrain.protocol import Digest


def _admit(hub: TheHub, key: Bearer) -> None:
    access.check_worker(hub, key)


router = APIRouter(dependencies=[Depends(_admit)])


@router.post(work.CLAIM)
def claim(hub: TheHub, claim: work.Claim) -> work.Task | None:
    return jobs.claim(hub, claim.worker)


@router.post(work.PROGRESS)
def progress(hub: TheHub, job: Id, progress: work.Progress) -> None:
    jobs.report(hub, job, progress)


@router.post(work.RESULT)
def result(hub: TheHub, job: Id, result: work.Result) -> None:
    jobs.finish(hub, job, result)


@router.post(work.FAILURE)
def failure(hub: TheHub, job: Id, failure: work.Failed) -> None:
    jobs.fail(hub, job, failure)


@router.get(work.SAMPLE)
def sample(hub: TheHub, sample: Id) -> Response:
    return Response(samples.fetch(hub, sample), media_type="application/zip")


@router.get(work.FILE)
def download(hub: TheHub, digest: Digest) -> Response:
    return Response(library.fetch(hub, digest), media_type="application/octet-stream")


@router.put(work.FILE)
async def upload(hub: TheHub, digest: Digest, request: Request) -> None:
    async with spooled(request) as read:
        if await anyio.to_thread.run_sync(lambda: library.store(hub, read())) != digest:
            raise InputError("the file does not match its digest")
