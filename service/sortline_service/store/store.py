"""Moves the line's journal into SQLite, and answers questions about parts."""

import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout
from pydantic import TypeAdapter
from sqlalchemy import func, select, text, update
from sqlalchemy.dialects.sqlite import insert
from sqlalchemy.exc import DBAPIError

from sortline_hardware.errors import InputError
from sortline_service.journal import JournalReader, writer_lock
from sortline_service.records import Outcome, Reason, Record
from sortline_service.store.database import open_database
from sortline_service.store.tables import parts, runs, tallies

# A power cut may take the newest journal entries with it. This many ids are then skipped, far more
# than a line uses between two syncs, so that none is used again.
SKIPPED_IDS = 10_000
_RECORD = TypeAdapter(Record)
_UPSERT = insert(parts).on_conflict_do_update(
    index_elements=[parts.c.id],
    set_={c.name: c for c in insert(parts).excluded if c.name != "id"},
    # After a power cut the journal may be older than the row, and a settled outcome never changes.
    where=parts.c.outcome == Outcome.IN_FLIGHT,
)


class Counts(NamedTuple):
    outcomes: Counter[str]
    bins: Counter[int]  # by gate; 0 is recheck


class Store:
    def __init__(self, folder: Path):
        self.journal = folder / "journal"
        self.problem: str | None = None  # why the last write failed
        self._folder = folder
        self._lock = FileLock(folder / "daemon.lock", timeout=0, thread_local=False)
        try:
            self.journal.mkdir(parents=True, exist_ok=True)
            self._lock.acquire()
        except Timeout as error:
            raise InputError(f"{folder}: another sortline is using this data folder") from error
        except OSError as error:
            raise InputError(f"{folder}: cannot use the data folder: {error.strerror}") from error
        self._engine = open_database(folder / "sortline.db")
        self._reader = JournalReader(self.journal)
        self._writing = threading.Lock()
        self._run: int | None = None

    def close(self) -> None:
        self._engine.dispose()
        self._lock.release()

    def begin_run(self) -> int:
        """Settles what an earlier line process left behind, and gives the first id for the next."""
        self.end_run()
        with self._write(), self._engine.begin() as db:
            last = db.execute(select(runs).order_by(runs.c.id.desc()).limit(1)).first()
            first: int = max((db.scalar(select(func.max(parts.c.id))) or 0) + 1, last.first_part if last else 1)
            if last and not last.complete:
                first += SKIPPED_IDS
            row = {"started_at": time.time(), "first_part": first, "complete": False}
            self._run = db.scalar(insert(runs).returning(runs.c.id), row)
        return first

    def end_run(self) -> None:
        """Once the line process is gone: takes its last entries, and marks its parts in flight as lost."""
        with self._write(), writer_lock(self.journal):
            self._reader.drain(self._upsert, writer_is_gone=True)
            with self._engine.begin() as db:
                in_flight = text("outcome = 'in_flight'")  # spelled out, or SQLite ignores the partial index
                db.execute(update(parts).where(in_flight).values(outcome=Outcome.LOST, reason=Reason.CRASH))
                db.execute(update(runs).where(runs.c.id == self._run).values(complete=True))

    def sync(self) -> None:
        """A failure shows in `problem`, and the entries stay in the journal for the next try."""
        with suppress(InputError), self._write():
            self._reader.drain(self._upsert)

    def counts(self) -> Counts:
        counts = Counts(Counter(), Counter())
        self._freshen()
        with self._engine.connect() as db:
            for outcome, gate, count in db.execute(select(tallies)):
                counts.outcomes[outcome] += count
                if outcome in (Outcome.SORTED, Outcome.RECHECK):
                    counts.bins[gate] += count
        return counts

    def newest(self, limit: int, before: int | None = None) -> list[Record]:
        query = select(parts).order_by(parts.c.id.desc()).limit(limit)
        self._freshen()
        with self._engine.connect() as db:
            rows = db.execute(query if before is None else query.where(parts.c.id < before))
            return [_RECORD.validate_python(dict(row)) for row in rows.mappings()]

    def _freshen(self) -> None:
        """Whoever has seen a command finds its row, unless the database is stuck."""
        if not self.problem:
            self.sync()

    @contextmanager
    def _write(self) -> Iterator[None]:
        with self._writing:
            try:
                yield
            except (DBAPIError, OSError) as error:
                self.problem = str(getattr(error, "orig", error))
                raise InputError(f"{self._folder}: cannot write the records: {self.problem}") from error
            self.problem = None

    def _upsert(self, records: list[Record]) -> None:
        latest = {record.id: vars(record) for record in records}
        with self._engine.begin() as db:
            db.execute(_UPSERT, list(latest.values()))
