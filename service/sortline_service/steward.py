"""Looks after the records, the alarms and the downtime, and lets the line run only while rows can be written."""

import logging
import shutil
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Literal

from sortline_hardware.errors import InputError
from sortline_hardware.keeper import Health
from sortline_service.alarms import Alarm, AlarmBook, Trouble
from sortline_service.downtime import Spell, condition, continued
from sortline_service.line.states import State
from sortline_service.lookout import Lookout
from sortline_service.store import Store
from sortline_service.store.pictures import reserve_bytes
from sortline_service.store.portraits import Portraits
from sortline_service.supervisor import Supervisor
from sortline_service.words import RefusedError

log = logging.getLogger(__name__)

_SYNC_EVERY_S = 0.1
_ALARM_AFTER_S, _STOP_AFTER_S = 0.4, 5  # of a database that cannot be written; the journal bridges that long
_LEAST_FREE_BYTES = 16 * 2**20  # enough for the rows of the parts in flight, and many more


class Steward:
    def __init__(self, line: Supervisor, store: Store):
        self._line, self._store = line, store
        latest = store.history().latest_alarms()
        self._book = AlarmBook(latest, max((alarm.id for alarm in latest), default=0))
        self._notices = [Trouble(code) for code in store.notices() & {"gap", "damaged"}]  # they stay until Start
        self._spell = Spell(store.history().last_spell_id() + 1, line.state, time.time(), time.time())
        self.portraits = Portraits(store.folder)
        self.lookout = Lookout(store.folder)
        self.links: Mapping[str, Callable[[], Health | None]] = {}
        self._disk: list[Trouble] = []
        self._logged: dict[str, Alarm] = {}
        self._full = False
        self._written_s = time.monotonic()
        self._lock, self._saving = threading.Lock(), threading.Lock()
        self._closing = threading.Event()
        self._look_at_disk()
        self._thread = threading.Thread(target=self._run, name="steward", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closing.set()
        self._thread.join()

    @property
    def is_closed(self) -> bool:
        return self._closing.is_set()

    def order(self, action: Literal["start", "dry_run", "stop"]) -> None:
        if action != "stop" and self._full:
            raise RefusedError("disk_full")
        if action != "stop" and (blocking := self._database(0)):
            raise RefusedError("cannot_start", blocking[0].message)
        self._line.order(action)
        if action != "stop":
            self._notices = []
            self._store.clear_notices()

    def alarms(self) -> tuple[list[Alarm], list[Alarm]]:
        """The active ones, and those that have cleared unacknowledged."""
        with self._lock:
            troubles = [*self._line.troubles, *self._notices, *self._disk, *self._database(_ALARM_AFTER_S)]
            troubles += (Trouble(role, one.problem or "") for role, one in self.link_health().items() if not one.ok)
            self._book.update([*troubles, *self.lookout.troubles], time.time())
            return self._book.active(), self._book.missed()

    def link_health(self) -> dict[str, Health]:
        return {role: health for role, ask in self.links.items() if (health := ask())}

    def acknowledge(self, alarm_id: int) -> bool:
        with self._lock:
            return self._book.acknowledge(alarm_id, time.time())

    def save_alarms(self) -> None:
        with self._saving, suppress(InputError):  # they wait for the next try
            with self._lock:
                changed = dict(self._book.unsaved)
            if changed and not self._store.problem:
                self._store.save_alarms(changed.values())
                with self._lock:
                    self._book.unsaved = {n: one for n, one in self._book.unsaved.items() if one is not changed.get(n)}

    def _run(self) -> None:
        while not self._closing.wait(_SYNC_EVERY_S):
            self._store.sync()
            if not (problem := self._store.problem):
                self._written_s = time.monotonic()
            self._look_at_disk()
            stuck = problem and time.monotonic() - self._written_s > _STOP_AFTER_S
            if (stuck or self._full) and self._line.state in (State.RUNNING, State.DRY_RUN):
                self._line.halt("the disk is full" if self._full else f"the database could not be written: {problem}")
            self._line.kill_if_hung()
            active = self.alarms()[0]
            now = condition(self._line.state, [alarm.code for alarm in active])
            self._log_changes(now, active)
            for spell in continued(self._spell, now, time.time()):
                self._store.note_spell(spell)
                self._spell = spell
            self.save_alarms()
            if (live := self._line.picture) and live.record:
                self.portraits.offer(live.record, live.jpeg, live.size)
                self.lookout.offer(live)
        self._store.sync(now=True)
        self.save_alarms()

    def _log_changes(self, now: str, active: list[Alarm]) -> None:
        if now != self._spell.condition:
            log.info("the line's state is %s", now, extra={"facts": {"state": now}})
        before, self._logged = self._logged, {alarm.code: alarm for alarm in active}
        for code in self._logged.keys() - before:
            log.warning("%s", self._logged[code].message, extra={"facts": {"alarm": code, "active": True}})
        for code in before.keys() - self._logged:
            log.info("the alarm %s has cleared", code, extra={"facts": {"alarm": code, "active": False}})

    def _database(self, after_s: float) -> list[Trouble]:
        if (problem := self._store.problem) and time.monotonic() - self._written_s >= after_s and not self._full:
            return [Trouble("database", problem)]
        return []

    def _look_at_disk(self) -> None:
        with suppress(OSError):  # the database says so, if the folder is gone
            disk = shutil.disk_usage(self._store.folder)
            self._full = disk.free < _LEAST_FREE_BYTES
            # Half, since pictures give way at the whole.
            self._disk = [Trouble("disk")] if self._full or disk.free < reserve_bytes(disk.total) / 2 else []
