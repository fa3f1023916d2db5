"""The service's routes."""

import asyncio
import secrets
from collections.abc import Callable
from typing import Annotated, Any

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Query, Request, Response
from fastapi.responses import FileResponse
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from unrain.api import Derainer
from unrain.errors import InputError
from unrain.media import pictures
from unrain.service import results
from unrain.service.catalogue import Catalogue
from unrain.service.metrics import Metrics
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

    async def answer(
        request: Request, query: Parameters, work: Callable[[Derainer, bytes, Parameters], Response]
    ) -> Response:
        with workers.place():
            data, parameters = await read_upload(request, query, settings.upload_seconds)
            name = catalogue.choose(parameters.model)
            try:
                header = await asyncio.to_thread(pictures.probe, data, max_pixels=settings.max_pixels)
                response = await workers.run(request, lambda: work(catalogue.get(name), data, parameters))
            except InputError as error:
                raise type(error)(f"cannot derain the upload: {error}") from None
        metrics.pixels.labels(name).inc(header.width * header.height)
        return response

    @private.post(
        "/v1/derain",
        response_class=Response,
        responses={200: {"description": "The picture.", "content": {"image/*": {}}}, **_REFUSALS},
        openapi_extra={"requestBody": BODY},
    )
    async def derain(request: Request, parameters: Annotated[Parameters, Query()]) -> Response:
        """Remove the rain from a picture. It comes back in its own format with its metadata, and HEIC as JPEG."""
        return await answer(request, parameters, results.derained)

    @private.post("/v1/compare", include_in_schema=False)
    async def compare(request: Request, parameters: Annotated[Parameters, Query()]) -> Response:
        return await answer(request, parameters, results.compared)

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
