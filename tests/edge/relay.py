"""The network between an edge and its hub, which a test can cut or meddle with."""

import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx


@dataclass
class Call:
    """One request. A rule that returns without `answer` leaves the edge with a dropped connection."""

    path: str
    body: bytes
    handler: BaseHTTPRequestHandler
    hub: httpx.Client

    def forward(self, body=None):
        headers = {name: self.handler.headers.get(name, "") for name in ("Authorization", "Content-Type")}
        return self.hub.request(self.handler.command, self.path, content=body or self.body, headers=headers)

    def answer(self, content, status=200, length=None):
        self.handler.send_response(status)
        self.handler.send_header("Content-Length", str(length or len(content)))
        self.handler.end_headers()
        self.handler.wfile.write(content)

    def pass_on(self):
        response = self.forward()
        self.answer(response.content, response.status_code)


def drop(call):
    """A rule for a network that is down."""


class Relay:
    def __init__(self, url):
        self.url = url
        self.rules = {}  # by the start of a path
        self.calls = []

    def seen(self, start):
        return [call for call in self.calls if call.path.startswith(start)]


@contextmanager
def relaying(hub_url):
    class Handler(BaseHTTPRequestHandler):
        def handle_call(self):
            call = Call(self.path, self.rfile.read(int(self.headers.get("Content-Length", 0))), self, hub)
            rules = [rule for start, rule in relay.rules.copy().items() if self.path.startswith(start)]
            with suppress(OSError, httpx.HTTPError):
                (rules[-1] if rules else Call.pass_on)(call)
            relay.calls.append(call)

        do_GET = do_PUT = do_POST = handle_call

        def log_message(self, *_):
            pass

    with (
        httpx.Client(base_url=hub_url, timeout=120, trust_env=False) as hub,
        ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server,
    ):
        relay = Relay(f"http://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield relay
        finally:
            server.shutdown()
