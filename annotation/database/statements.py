"""Send a statement that is often repeated, which PostgreSQL then plans once for each connection.

They go straight through libpq. A psycopg cursor takes longer in Python than PostgreSQL takes to
answer, and gives up the interpreter to other threads several times for each statement.
tests/annotation/test_prepared.py compares this with the ORM, and pyproject.toml caps psycopg.
"""

import select
import time
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

from django.db import DEFAULT_DB_ALIAS, connections

from annotation.database.pooling import is_pooled

MOST_STATEMENTS = 200
TRUSTED_SECONDS = 1


def execute(sql: str, parameters: Sequence[Any], *, fetch: bool = False) -> Any:
    """Return the rows, or without `fetch` how many were changed."""
    database: Any = connections[DEFAULT_DB_ALIAS]
    if session := _direct_session(database):
        # Django's wrapper logs the statement, and turns psycopg's errors into its own.
        database._prepare_cursor(session).execute(sql, parameters)
        return session.rows if fetch else session.rowcount
    with database.cursor() as cursor:
        cursor.execute(sql, parameters)
        return cursor.fetchall() if fetch else cursor.rowcount


class _Session:
    """A direct connection to PostgreSQL, with as much of a cursor as Django's wrapper uses."""

    def __init__(self, raw: Any) -> None:
        import psycopg

        self.psycopg, self.raw = psycopg, raw
        # Otherwise psycopg would discard every prepared statement after a rollback.
        raw.prepare_threshold = None
        # psycopg's own loader of times is compiled, and so is much quicker than Django's.
        self.context = raw.cursor()
        times = psycopg.postgres.types["timestamptz"].oid
        loader = psycopg.adapters.get_loader(times, psycopg.pq.Format.TEXT)
        self.context.adapters.register_loader(times, loader)
        self.statements: dict[str, SimpleNamespace] = {}
        self.used_at = 0.0
        self.rows: list[Any] = []
        self.rowcount = 0

    def execute(self, sql: str, parameters: Sequence[Any]) -> None:
        self.used_at = time.monotonic()
        raw, server = self.raw, self.raw.pgconn
        statement = self._query = self.statements.get(sql) or self._prepare(sql, len(parameters))
        adapter = statement.adapter
        values = adapter.dump_sequence(parameters, statement.formats)
        if (
            not raw.autocommit
            and server.transaction_status == self.psycopg.pq.TransactionStatus.IDLE
        ):
            self._checked(server.exec_(raw._get_tx_start_command()))
        result = self._checked(server.exec_prepared(statement.name, values))
        adapter.set_pgresult(result, set_loaders=not statement.has_run)
        statement.has_run = True
        self.rows = adapter.load_rows(0, result.ntuples, tuple)
        self.rowcount = result.command_tuples or 0
        result.clear()

    def _prepare(self, sql: str, parameters: int) -> SimpleNamespace:
        server = self.raw.pgconn
        if len(self.statements) >= MOST_STATEMENTS:
            self._checked(server.exec_(b"DEALLOCATE ALL"))
            self.statements.clear()
        name = f"casebench_{len(self.statements)}".encode()
        query = (sql % tuple(f"${n + 1}" for n in range(parameters))).encode()
        self._checked(server.prepare(name, query))
        self.statements[sql] = statement = SimpleNamespace(
            name=name,
            query=query,
            formats=[self.psycopg.adapt.PyFormat.TEXT] * parameters,
            # It remembers how to convert this statement's values.
            adapter=self.psycopg.adapt.Transformer(self.context),
            has_run=False,
        )
        return statement

    def _checked(self, result: Any) -> Any:
        if result.status != self.psycopg.pq.ExecStatus.FATAL_ERROR:
            return result
        error = self.psycopg.errors.error_from_result(result, self.raw.info.encoding)
        # An error without a code is libpq's own, which means that the connection has failed.
        raise error if error.sqlstate else self.psycopg.OperationalError(str(error))

    def is_surely_open(self) -> bool:
        """It has just been used, and the server has not hung up or said anything since."""
        if self.raw.closed or time.monotonic() - self.used_at > TRUSTED_SECONDS:
            return False
        waiting = select.poll()
        waiting.register(self.raw.fileno(), select.POLLIN)
        return not waiting.poll(0)


def _direct_session(database: Any) -> _Session | None:
    if database.vendor != "postgresql":
        return None
    session: _Session | None = getattr(database, "prepared_session", None)
    # Django would spend a statement of each request on checking the connection.
    if session and not database.health_check_done and session.is_surely_open():
        database.health_check_done = True
    database.close_if_health_check_failed()
    if database.connection is None:
        database.ensure_connection()
    if is_pooled(database):
        return None
    if session is None or session.raw is not database.connection:
        with database.wrap_database_errors:
            session = database.prepared_session = _Session(database.connection)
    return session
