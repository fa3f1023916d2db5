"""SQLite or PostgreSQL, behaving alike: any number of readers, and one writer at a time."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import create_engine, event, make_url, text
from sqlalchemy.exc import ArgumentError, DBAPIError
from sqlalchemy.orm import Session

from unrain.errors import UnrainError, UsageError

MIGRATIONS = Path(__file__).parent / "migrations"
_DRIVERS = {"sqlite": "sqlite", "postgres": "postgresql+psycopg", "postgresql": "postgresql+psycopg"}
_WRITERS_TURN = {"sqlite": "BEGIN IMMEDIATE", "postgresql": "SELECT pg_advisory_xact_lock(7261696)"}


class Database:
    """Opening one brings its schema up to date."""

    def __init__(self, url: str) -> None:
        try:
            parsed = make_url(url)
            parsed = parsed.set(drivername=_DRIVERS[parsed.get_backend_name()])
        except (ArgumentError, KeyError, ValueError):
            raise UsageError("the database's URL must be like postgresql://USER@HOST/NAME or sqlite:///FILE") from None
        sqlite = parsed.drivername == "sqlite"
        self.engine = create_engine(parsed, pool_pre_ping=not sqlite, pool_size=10, hide_parameters=True)
        if sqlite:
            event.listen(self.engine, "connect", _make_durable)
        # Threads queue here, since SQLite makes those that wait for its own lock sleep and try again.
        self._turn = threading.Lock()
        try:
            self._migrate()
        except DBAPIError as error:
            raise UnrainError(f"cannot use the database {parsed}: {error.orig}") from None

    def read(self) -> Session:
        return Session(self.engine)

    @contextmanager
    def write(self) -> Iterator[Session]:
        """A transaction that no other writer overlaps, in any process. Keep storage and pixels out of it."""
        with self._turn, Session(self.engine, expire_on_commit=False) as session, session.begin():
            session.execute(text(_WRITERS_TURN[self.engine.name]))
            yield session

    def _migrate(self) -> None:
        from alembic import command, config, util

        with self.write() as session:
            settings = config.Config(attributes={"connection": session.connection()})
            settings.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
            try:
                command.upgrade(settings, "head")
            except util.CommandError as error:
                raise UnrainError(f"a later release of unrain wrote this database: upgrade unrain ({error})") from None


def _make_durable(connection: sqlite3.Connection, _: object) -> None:
    for pragma in ("busy_timeout = 60000", "journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON"):
        connection.execute(f"PRAGMA {pragma}")
