"""`unrain serve`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from unrain.errors import UsageError, needs_extra
from unrain.inference.modelfile import DEVICES
from unrain.service.settings import Settings


def command(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
    host: Annotated[str, typer.Option(help="Any address but loopback needs a token.")] = "127.0.0.1",
    model: Annotated[
        list[str] | None,
        typer.Option(
            "--model",
            "-m",
            metavar="NAME|FILE",
            help="The default model. Repeat it to offer more files beside the shipped models.",
            show_default=Settings.models[0],
        ),
    ] = None,
    device: Annotated[str, typer.Option(metavar="|".join(DEVICES), help="The back end.")] = Settings.device,
    token: Annotated[
        str | None, typer.Option(envvar="UNRAIN_TOKEN", help="The secret that clients must send as a bearer token.")
    ] = None,
    cert: Annotated[Path | None, typer.Option(help="A PEM certificate, to speak HTTPS.")] = None,
    key: Annotated[Path | None, typer.Option(help="The certificate's private key.")] = None,
    max_megabytes: Annotated[float, typer.Option(min=1e-3, max=1e4, help="The largest upload.")] = Settings.max_bytes
    / 1e6,
    max_megapixels: Annotated[float, typer.Option(min=1e-3, max=250, help="The largest picture.")] = Settings.max_pixels
    / 1e6,
    workers: Annotated[int, typer.Option(min=1, help="Pictures in work at once.")] = Settings.workers,
    queue: Annotated[int, typer.Option(min=0, help="Requests that may wait. More get a 503.")] = Settings.queue,
) -> None:
    """Serve a web page and an HTTP API that derain photos."""
    with needs_extra("serve"):
        from unrain.service.app import create_app
        from unrain.web.server import Address, serve

    address = Address(host, port, cert, key)
    token = token.strip() if token else None
    if not address.loopback and not token:
        raise UsageError(f"other machines can reach {host}, so it needs a token: set UNRAIN_TOKEN or give --token")
    if token and not (token.isascii() and token.isprintable()):
        raise UsageError("the token must be printable ASCII, since it travels in an HTTP header")
    if not address.loopback and not cert:
        print("unrain: with no --cert, the token and the photos cross the network unencrypted", file=sys.stderr)
    settings = Settings(
        models=tuple(model or Settings.models),
        device=device,
        token=token,
        max_bytes=round(max_megabytes * 1e6),
        max_pixels=round(max_megapixels * 1e6),
        workers=workers,
        queue=queue,
    )
    serve(create_app(settings), address, lambda bound: print(f"Serving on {bound.url} (Ctrl-C stops it)", flush=True))
