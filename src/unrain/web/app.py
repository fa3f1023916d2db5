"""The application that each server starts from."""

from collections.abc import Callable, Collection
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest
from starlette.requests import ClientDisconnect

from unrain.errors import InputError, TooLargeError, UsageError
from unrain.web.guard import Guard

STATIC = Path(__file__).parent / "static"


def new_app(
    title: str, *, max_body: int | Callable[[str], int] = 2**20, hosts: Collection[str] | None = (), **options: Any
) -> FastAPI:
    """A guarded application that serves /static, and whose errors are `{"detail": TEXT}`.

    `max_body` is in bytes, or a function of the request's path. The server answers to IP addresses, `localhost` and
    `hosts`; give None, for any name, only if all that matters needs a credential. `options` go to FastAPI.
    """
    # FastAPI's own documentation pages load their scripts from a CDN.
    app = FastAPI(title=title, version=version("unrain"), docs_url=None, redoc_url=None, **options)
    app.add_middleware(Guard, hosts=hosts, max_body=max_body if callable(max_body) else lambda _: max_body)
    app.mount("/static", StaticFiles(directory=STATIC))
    for kind, status in ((TooLargeError, 413), (InputError, 422), (UsageError, 400), (ClientDisconnect, 400)):
        app.add_exception_handler(kind, _answer_with(status))
    app.exception_handler(RequestValidationError)(_name_the_field)
    return app


def metrics_response(registry: CollectorRegistry) -> Response:
    """A registry in Prometheus's text format."""
    return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)


def _answer_with(status: int) -> Callable[[Request, Exception], Any]:
    async def answer(_: Request, error: Exception) -> Response:
        return JSONResponse({"detail": str(error)}, status)

    return answer


async def _name_the_field(_: Request, error: RequestValidationError) -> Response:
    problems = (f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}" for problem in error.errors())
    return JSONResponse({"detail": "; ".join(problems)}, 422)
