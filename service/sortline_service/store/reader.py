"""What all questions to the database share."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeAlias

from sqlalchemy import Connection, Engine, Executable, Row, Table, select
from sqlalchemy.exc import DBAPIError

from sortline_service.words import RefusedError

Rows: TypeAlias = Sequence[Row[*tuple[Any, ...]]]


class Reader:
    def __init__(self, engine: Engine):
        self._engine = engine

    @contextmanager
    def _connected(self) -> Iterator[Connection]:
        try:
            with self._engine.connect() as db:
                yield db
        except DBAPIError as error:
            raise RefusedError("records", f"{self._engine.url.database}: {error.orig}") from error

    def _rows(self, query: Executable, **values: object) -> Rows:
        with self._connected() as db:
            return db.execute(query, values).all()

    def _newest(self, table: Table, limit: int, before: int | None) -> Rows:
        query = select(table).order_by(table.c.id.desc()).limit(limit)
        return self._rows(query if before is None else query.where(table.c.id < before))
