import dataclasses
import secrets

import httpx
import psycopg
import pytest
import servers

from unrain.hub import access
from unrain.hub.app import create_app
from unrain.hub.core import open_hub
from unrain.web.server import Address, serving


@pytest.fixture(scope="package")
def postgres():
    with servers.postgres() as url:
        yield url


@pytest.fixture(scope="package")
def s3():
    with servers.s3() as server:
        yield server


@pytest.fixture(params=["sqlite-folder", "postgres-s3"])
def places(request, monkeypatch):
    """A test that needs only one kind of hub parametrises this with `{}`, as `rig.on_sqlite` does."""
    if request.param == "sqlite-folder":
        return {}
    url, server, name = (
        request.getfixturevalue("postgres"),
        request.getfixturevalue("s3"),
        f"hub_{secrets.token_hex(4)}",
    )
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f"CREATE SCHEMA {name}")
    for variable, value in server.environment.items():
        monkeypatch.setenv(variable, value)
    return {"database": f"{url}?options=-csearch_path%3D{name}", "storage": f"s3://{server.bucket}/a/prefix"}


@pytest.fixture
def hub(tmp_path, places):
    opened = open_hub(tmp_path / "the hub 100%?", **places)
    yield opened
    opened.database.engine.dispose()


@pytest.fixture
def configure(hub):
    """Change the settings of the hub that is being served."""
    return lambda **changes: object.__setattr__(hub, "settings", dataclasses.replace(hub.settings, **changes))


@pytest.fixture
def http(hub):
    """A client of the hub, which is served from a thread. Tests run its chores themselves."""
    with (
        serving(create_app(hub, chores=False), Address()) as bound,
        httpx.Client(base_url=bound.url, trust_env=False, timeout=120) as client,
    ):
        yield client


@pytest.fixture
def operator(hub, http):
    """The same client, logged in."""
    http.post("/api/login", json={"password": access.set_password(hub)}).raise_for_status()
    return http
