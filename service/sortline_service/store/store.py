"""The one writer of a data folder. It moves the line's journal into SQLite."""

import threading
import time
from collections import deque
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from sqlalchemy import Engine, Table, delete, func, select, text, update
from sqlalchemy.dialects.sqlite import Insert, insert
from sqlalchemy.engine import ExceptionContext
from sqlalchemy.event import listen
from sqlalchemy.exc import DBAPIError
from sqlalchemy.sql import ColumnElement

from sortline_hardware.errors import InputError
from sortline_service.alarms import Alarm
from sortline_service.downtime import Spell
from sortline_service.journal import JournalReader, writer_lock
from sortline_service.recipe import Recipe
from sortline_service.records import Outcome, Reason, Record
from sortline_service.store.backlog import Backlog, Bookmark
from sortline_service.store.database import FILE, is_damage, is_sound, open_database, set_aside
from sortline_service.store.history import History, as_records
from sortline_service.store.ids import IdMark
from sortline_service.store.news import News, fate, shows_parts
from sortline_service.store.search import Search
from sortline_service.store.sums import Sums
from sortline_service.store.tables import alarms, amendments, bookmark, changes, lots, parts, recipes, runs, spells
from sortline_service.words import RefusedError

# A power cut may take the newest journal entries with it. This many ids are then skipped, far more
# than a line uses between two syncs, so that none is used again.
SKIPPED_IDS = 10_000
LOCK = "daemon.lock"
_ALIVE_EVERY_S = 0.7
_MOST_UNSAVED_CHANGES = 10_000


def _upsert(table: Table, where: ColumnElement[bool] | None = None) -> Insert:
    values = {column.name: column for column in insert(table).excluded if column.name != "id"}
    return insert(table).on_conflict_do_update(index_elements=[table.c.id], set_=values, where=where)


_NEW = insert(parts).excluded
# After a power cut the journal may be older than the row. Only what a controller reports overrules a settled one.
_PARTS = _upsert(
    parts,
    (parts.c.outcome == Outcome.IN_FLIGHT)
    | (_NEW.outcome == Outcome.SORTED)
    | (_NEW.reason == Reason.UNCONFIRMED)
    | ((parts.c.outcome == Outcome.LOST) & (_NEW.outcome == Outcome.RECHECK)),
)


class Store:
    def __init__(self, folder: Path):
        self.folder, self.journal = folder, folder / "journal"
        self.problem: str | None = None  # why the last write failed
        self._lock = FileLock(folder / LOCK, timeout=0, thread_local=False)
        self._damage_mark = folder / "database-is-damaged"
        try:
            self.journal.mkdir(parents=True, exist_ok=True)
            self._lock.acquire()
            if (folder / FILE).exists() and (self._damage_mark.exists() or not is_sound(folder / FILE)):
                (folder / "notice.damaged").touch()
                set_aside(folder / FILE)
            self._damage_mark.unlink(missing_ok=True)
        except Timeout as error:
            raise InputError(f"{folder}: another sortline is using this data folder") from error
        except OSError as error:
            raise InputError(f"{folder}: cannot use the data folder: {error.strerror}") from error
        self._engine = open_database(folder / FILE)
        listen(self._engine, "handle_error", self._note_damage)
        self.news, self.pictured = News(fate), News(shows_parts)
        self._unsaved_changes: deque[dict[str, Any]] = deque(maxlen=_MOST_UNSAVED_CHANGES)
        self._unsaved_spells: dict[int, Spell] = {}
        self._reader, self._ids = JournalReader(self.journal), IdMark(folder)
        self._writing = threading.Lock()
        self._run: int | None = None
        self._alive_s = 0.0

    def close(self) -> None:
        self._engine.dispose()
        self._lock.release()

    def notices(self) -> set[str]:
        """What was found at a start: "gap" or "damaged". They are files, so that they outlast a start that fails."""
        return {path.suffix[1:] for path in self.folder.glob("notice.*")}

    def clear_notices(self) -> None:
        for notice in self.notices():
            (self.folder / f"notice.{notice}").unlink(missing_ok=True)

    def history(self) -> History:
        return History(self._current())

    def search(self) -> Search:
        return Search(self._current())

    def sums(self, *, fresh: bool = True) -> Sums:
        return Sums(self._current() if fresh else self._engine)

    def backlog(self) -> Backlog:
        return Backlog(self._engine)

    def _current(self) -> Engine:
        """Whoever has seen a command finds its row, unless the database is stuck."""
        if not self.problem:
            self.sync()
        return self._engine

    def begin_run(self) -> int:
        """Settles what an earlier line process left behind, and gives the first id for the next."""
        marked = self._ids.highest
        self.end_run()
        with self._write(), self._engine.begin() as db:
            last = db.execute(select(runs).order_by(runs.c.id.desc()).limit(1)).first()
            first: int = max((db.scalar(select(func.max(parts.c.id))) or 0) + 1, last.first_part if last else 1)
            # A database that is new, or an older copy, does not know all that this folder has given out.
            if self._ids.is_beyond(first) or (not last and (marked or "damaged" in self.notices())):
                first = max(first, self._ids.highest) + SKIPPED_IDS
            elif last and not last.complete:
                first += SKIPPED_IDS
            if last and not last.complete:
                (self.folder / "notice.gap").touch()
            self._ids.cover(first)
            row = {"started_at": time.time(), "first_part": first, "complete": False}
            self._run = db.scalar(insert(runs).returning(runs.c.id), row)
        return first

    def end_run(self, *, whole: bool = True) -> None:
        """Once the line process is gone: takes its last entries, and marks its parts in flight as lost.

        The run is not whole if records were still waiting in its memory.
        """
        self._run = self._run if whole else None
        with self._write(), writer_lock(self.journal):
            self._reader.drain(self._store, writer_is_gone=True)
            with self._engine.begin() as db:
                in_flight = text("outcome = 'in_flight'")  # spelled out, or SQLite ignores the partial index
                losing = update(parts).where(in_flight).values(outcome=Outcome.LOST, reason=Reason.CRASH)
                lost = as_records(db.execute(losing.returning(parts)).all())
                db.execute(update(runs).where(runs.c.id == self._run).values(complete=True))
            self.news.add(lost)

    def sync(self, *, now: bool = False) -> None:
        """A failure shows in `problem`, and the entries stay in the journal for the next try."""
        with suppress(InputError), self._write():
            self._reader.drain(self._store)
            # This dates a power cut, and finds a stuck database before a part does.
            if now or self.problem or self._unsaved_changes or time.monotonic() - self._alive_s > _ALIVE_EVERY_S:
                self._save_the_rest()
        if self.problem:
            with suppress(OSError):
                self._reader.make_durable()

    def log_change(self, who: str, address: str, action: str, facts: dict[str, Any]) -> None:
        """It waits in memory while the database is stuck, since a Stop must work even then."""
        self._unsaved_changes.append(
            {"at": time.time(), "who": who, "address": address, "action": action, "facts": facts}
        )
        self._current()

    def note_spell(self, spell: Spell) -> None:
        with self._writing:
            self._unsaved_spells[spell.id] = spell

    def change_lot(self, name: str | None) -> None:
        """Ends the open lot after the last trigger, and begins another if it is named."""
        with self._write():
            self._reader.drain(self._store)
            with self._engine.begin() as db:
                now_s, last = time.time(), db.scalar(select(func.max(parts.c.id))) or 0
                db.execute(update(lots).where(lots.c.ended_at.is_(None)).values(ended_at=now_s, last_part=last))
                if name:
                    db.execute(insert(lots).values(name=name, started_at=now_s, first_part=last + 1))

    def save_recipe(self, recipe: Recipe) -> None:
        with self._write(), self._engine.begin() as db:
            db.execute(insert(recipes).values(id=recipe.id, facts=recipe.facts()).on_conflict_do_nothing())

    def label_recipe(self, recipe: str, **label: str | float | None) -> None:
        """Sets its `name` or `used_at`."""
        with self._write(), self._engine.begin() as db:
            db.execute(update(recipes).where(recipes.c.id == recipe).values(label))

    def save_alarms(self, changed: Collection[Alarm]) -> None:
        with self._write(), self._engine.begin() as db:
            db.execute(_upsert(alarms), [vars(alarm) for alarm in changed])

    def save_bookmark(self, mark: Bookmark) -> None:
        with self._write(), self._engine.begin() as db:
            db.execute(_upsert(bookmark), {"id": 1, **mark._asdict()})
            db.execute(delete(amendments).where(amendments.c.id < mark.amendment))  # the last keeps the ids rising

    @contextmanager
    def _write(self) -> Iterator[None]:
        with self._writing:
            try:
                if self._damage_mark.exists():
                    raise OSError("it is damaged; restart sortline, which keeps it aside and begins a new one")
                yield
            except (DBAPIError, OSError) as error:
                self.problem = str(getattr(error, "orig", error))
                raise RefusedError("records", f"{self.folder}: {self.problem}") from error
            self.problem = None

    def _note_damage(self, context: ExceptionContext) -> None:
        if is_damage(context.original_exception):
            self._damage_mark.touch()

    def _save_the_rest(self) -> None:
        logged = list(self._unsaved_changes)
        with self._engine.begin() as db:
            db.execute(update(runs).where(runs.c.id == self._run).values(alive_at=time.time()))
            if logged:
                db.execute(insert(changes), logged)
            if self._unsaved_spells:
                db.execute(_upsert(spells), [vars(spell) for spell in self._unsaved_spells.values()])
        for _ in logged:
            self._unsaved_changes.popleft()
        self._unsaved_spells, self._alive_s = {}, time.monotonic()

    def _store(self, records: list[Record]) -> None:
        latest = {record.id: record for record in records}
        self._ids.cover(max(latest))
        with self._engine.begin() as db:
            db.execute(_PARTS, [vars(record) for record in latest.values()])
        self.news.add(latest.values())
        self.pictured.add(latest.values())
