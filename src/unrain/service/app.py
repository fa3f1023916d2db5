"""The service's routes."""

import asyncio
import secrets
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Query, Request, Response
from fastapi.responses import FileResponse
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from unrain.errors import InputError
from unrain.media import pictures
from unrain.service.catalogue import Catalogue
from unrain.service.metrics import Metrics
from unrain.service.results import Job, compared, derained
from unrain.service.settings import Settings
from unrain.service.uploads import BODY, Parameters, read_upload
from unrain.service.workers import Workers
from unrain.web.app import STATIC, metrics_response, new_app

_REFUSALS: dict[int | str, dict[str, Any]] = {
    408: {"description": "The upload took too long."},
    413: {"description": "Over the limit of bytes or pixels."},
    422: {"description": "No picture that can be read, or a wrong parameter. `detail` names the cause."},
    503: {"description": "The queue is full. `Retry-After` says when to try again."},
}


def create_app(settings: Settings) -> FastAPI:
    """The service, with its default model loaded."""
    catalogue = Catalogue(settings.models, settings.device)
    workers = Workers(settings.workers, settings.queue)
    metrics = Metrics(lambda: workers.admitted, workers.capacity)
    app = new_app("unrain", max_body=settings.max_bytes, hosts=None if settings.token else ())
    app.add_middleware(metrics.middleware)
    private = APIRouter(dependencies=[_bearer(settings.token)] if settings.token else [])

    def work(data: bytes, name: str, parameters: Parameters, result: Callable[[Job], Response]) -> Response:
        picture = pictures.read(data, max_pixels=settings.max_pixels)
        response = result(Job(data, picture, catalogue.get(name), parameters))
        metrics.pixels.labels(name).inc(picture.pixels[..., 0].size)
        return response

    async def answer(request: Request, query: Parameters, result: Callable[[Job], Response]) -> Response:
        with workers.place():
            data, parameters = await read_upload(request, query, settings.upload_seconds)
            name = catalogue.choose(parameters.model)
            try:
                if workers.busy:  # What the header alone condemns does not wait for its turn.
                    await asyncio.to_thread(pictures.probe, data, max_pixels=settings.max_pixels)
                return await workers.run(request, partial(work, data, name, parameters, result))
            except InputError as error:
                raise type(error)(f"cannot derain the upload: {error}") from None

    @private.post(
        "/v1/derain",
        response_class=Response,
        responses={200: {"description": "The picture.", "content": {"image/*": {}}}, **_REFUSALS},
        openapi_extra={"requestBody": BODY},
    )
    async def derain(request: Request, parameters: Annotated[Parameters, Query()]) -> Response:
        """Remove the rain from a picture. It comes back in its own format with its metadata, and HEIC as JPEG."""
        return await answer(request, parameters, derained)

    @private.post("/v1/compare", include_in_schema=False)
    async def compare(request: Request, parameters: Annotated[Parameters, Query()]) -> Response:
        return await answer(request, parameters, compared)

    @private.get("/v1/models")
    def models() -> dict[str, Any]:
        """The models on offer with their cards, and the limits on a picture."""
        limits = {"max_bytes": settings.max_bytes, "max_pixels": settings.max_pixels}
        return {"default": catalogue.default, "models": catalogue.describe(), **limits}

    @private.get("/metrics", response_class=Response)
    async def prometheus() -> Response:
        """Metrics in Prometheus's text format."""
        return metrics_response(metrics.registry)

    @app.get("/healthz")
    async def health() -> dict[str, str]:
        """Answers while the server runs, however busy it is."""
        return {"status": "ok"}

    @app.get("/", include_in_schema=False)
    async def page() -> Response:
        return FileResponse(STATIC / "service" / "index.html")

    app.include_router(private)
    return app


def _bearer(token: str) -> Any:
    """A dependency that lets only `Authorization: Bearer TOKEN` through."""
    scheme = HTTPBearer(auto_error=False)

    async def check(given: Annotated[HTTPAuthorizationCredentials | None, Depends(scheme)]) -> None:
        if not given or not secrets.compare_digest(given.credentials.encode(), token.encode()):
            detail = "this server needs its token, as `Authorization: Bearer TOKEN`"
            raise HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})

    return Depends(check)
