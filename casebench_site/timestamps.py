"""Read PostgreSQL's times quickly. Django's own loader parses each with a pattern, in Python."""

from datetime import UTC, datetime
from typing import Any

from psycopg.abc import Buffer
from psycopg.adapt import Loader


class IsoLoader(Loader):
    # Django puts its own loader back on each cursor unless this is the connection's time zone.
    timezone = UTC

    def load(self, data: Buffer) -> datetime:
        return datetime.fromisoformat(str(data, "ascii"))


def use_iso_loader(connection: Any, **signal: object) -> None:
    if connection.vendor == "postgresql":
        connection.connection.adapters.register_loader("timestamptz", IsoLoader)
        # A server can be set to write dates in other ways, which psycopg cannot read either.
        if not connection.connection.info.parameter_status("DateStyle").startswith("ISO"):
            connection.connection.execute("SET DateStyle = ISO")
