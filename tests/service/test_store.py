import json
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.config import Config
from alembic.migration import MigrationContext
from sqlalchemy import create_engine

from sortline_hardware.errors import InputError
from sortline_service.journal import JournalWriter
from sortline_service.records import Outcome, Reason, Record
from sortline_service.shifts import Period
from sortline_service.store import Store, tables
from sortline_service.store.database import copy_database, open_database
from sortline_service.store.pictures import Pictures, PictureWriter
from sortline_service.store.search import Filter
from sortline_service.store.store import SKIPPED_IDS
from sortline_service.store.tables import metadata
from sortline_service.vision import Detection

FOUND = Detection("磁瓦'; --\n", 0.5, (1, 2, 3, 4), 1, 0.5)


def sorted_part(number):
    return Record(number, 1e9, None, Outcome.SORTED, Reason.IDENTIFIED, 2, FOUND.type, 0.5, [FOUND], "m", 1.5)


def journal(store, *records):
    with closing(JournalWriter(store.journal)) as writer:
        for record in records:
            writer.append(record)


@pytest.fixture
def store(tmp_path):
    with closing(Store(tmp_path / "数据 ?#%20")) as store:
        assert store.begin_run() == 1
        yield store


def database(store):
    return closing(sqlite3.connect(store.journal.parent / "sortline.db", isolation_level=None))


def test_the_migrations_give_todays_schema(tmp_path):
    engine = open_database(tmp_path / "a.db")
    with engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []
    engine.dispose()


def test_a_part_is_one_row_however_often_it_is_written(store):
    journal(store, Record(1, 1e9), Record(2, 1e9))
    assert store.sums().glance()[0].outcomes == {"in_flight": 2}
    journal(store, sorted_part(1), sorted_part(1))
    assert +store.sums().glance()[0].outcomes == {"in_flight": 1, "sorted": 1}
    assert store.sums().glance()[0].bins == {2: 1}
    assert store.history().newest(5) == [Record(2, 1e9), sorted_part(1)]


def test_after_a_power_cut_the_journal_is_read_and_ids_skip_ahead(store):
    commanded = replace(sorted_part(2), outcome=Outcome.IN_FLIGHT)
    journal(store, sorted_part(1), commanded)
    with next(store.journal.glob("*.jsonl")).open("ab") as segment:
        segment.write(b'\0\0\0\n{"id": 3, "trig')
    store.close()
    for first in (3 + SKIPPED_IDS, 3 + 2 * SKIPPED_IDS):  # and again, before anything is written
        with closing(Store(store.journal.parent)) as again:
            assert again.begin_run() == first
            (gap, *_) = again.history().gaps(5)
            assert (gap.last_part, gap.next_part) == (2, first)
            assert again.history().newest(5) == [
                replace(commanded, outcome=Outcome.LOST, reason=Reason.CRASH),
                sorted_part(1),
            ]


def test_a_journal_that_is_older_than_the_database_undoes_nothing(store):
    journal(store, sorted_part(1))
    store.sync()
    journal(store, Record(1, 1e9))
    store.end_run()
    assert store.history().newest(1) == [sorted_part(1)]


def test_after_a_clean_end_ids_go_on(store):
    journal(store, sorted_part(1))
    store.end_run()
    store.close()
    with closing(Store(store.journal.parent)) as again:
        assert again.begin_run() == 2


def test_finished_segments_are_deleted(store):
    journal(store, *map(sorted_part, range(1, 10_001)))
    assert len(list(store.journal.glob("*.jsonl"))) > 2
    assert store.sums().glance()[0].outcomes == {"sorted": 10_000}
    assert len(list(store.journal.glob("*.jsonl"))) == 1


def test_a_locked_database_loses_nothing(store):
    with database(store) as other:
        other.execute("BEGIN IMMEDIATE")
        journal(store, sorted_part(1))
        assert store.history().newest(1) == []
        assert "locked" in store.problem
    store.sync()
    assert (store.problem, store.history().newest(1)) == (None, [sorted_part(1)])


def test_a_second_daemon_is_refused(store):
    with pytest.raises(InputError, match="another sortline is using"):
        Store(store.journal.parent)


def test_a_newer_database_is_left_as_it_is(store):
    with database(store) as other:
        other.execute("UPDATE alembic_version SET version_num = '9999'")
    store.close()
    with pytest.raises(InputError, match="a newer sortline wrote it"):
        Store(store.folder)


@pytest.mark.parametrize("offset", [0, 40_000])
def test_a_damaged_database_is_kept_aside_and_no_id_is_used_again(store, offset):
    journal(store, *map(sorted_part, range(1, 12_001)))
    store.end_run()
    store.close()
    with (store.folder / "sortline.db").open("r+b") as file:
        file.seek(offset)
        file.write(b"damaged " * 2000)
    damaged = (store.folder / "sortline.db").read_bytes()
    with closing(Store(store.folder)) as again:
        assert again.begin_run() > 12_000
        assert next(again.folder.glob("damaged-*/sortline.db")).read_bytes() == damaged
        assert again.history().newest(1) == []
    with closing(Store(store.folder)) as again:  # as after a start that failed for a missing camera
        assert again.notices() == {"damaged"}


def test_an_older_copy_of_the_database_uses_no_id_again(store, tmp_path):
    store.end_run()
    copy_database(store.folder / "sortline.db", tmp_path / "old.db")
    journal(store, *map(sorted_part, range(1, 3001)))
    store.end_run()
    store.close()
    (tmp_path / "old.db").replace(store.folder / "sortline.db")
    with closing(Store(store.folder)) as again:
        assert again.begin_run() > 3000


def test_records_that_died_in_memory_leave_a_gap(store):
    store.end_run(whole=False)
    assert (store.begin_run(), store.notices()) == (1 + SKIPPED_IDS, {"gap"})


def test_a_controllers_report_overrules_lost(store):
    riding = replace(sorted_part(1), outcome=Outcome.IN_FLIGHT)
    journal(store, riding, replace(riding, id=2))
    store.begin_run()
    called_off = replace(riding, id=2, gate=0, outcome=Outcome.RECHECK, reason=Reason.LINK_LOST)
    journal(store, sorted_part(1), called_off)
    assert store.history().newest(2) == [called_off, sorted_part(1)]
    assert +store.sums().glance()[0].outcomes == {"sorted": 1, "recheck": 1}


def test_the_first_releases_database_and_journal_open_whole(tmp_path):
    config = Config()
    config.set_main_option("script_location", str(Path(tables.__file__).with_name("migrations")))
    engine = create_engine(f"sqlite:///{tmp_path / 'sortline.db'}")
    with engine.begin() as config.attributes["connection"]:
        command.upgrade(config, "0001")
    engine.dispose()
    old = {"id": 1, "triggered_at": 1e9, "trigger_number": None, "outcome": "sorted", "reason": "identified", "gate": 2}
    old |= {"type": FOUND.type, "score": 0.5, "detections": [FOUND], "model": "m", "decided_ms": 1.5}
    with closing(sqlite3.connect(tmp_path / "sortline.db")) as db, db:
        db.execute(f"INSERT INTO parts VALUES (:{', :'.join(old)})", old | {"detections": json.dumps([FOUND])})
        db.execute("INSERT INTO runs VALUES (1, 1e9, 1, 1)")
    (tmp_path / "journal").mkdir()
    (tmp_path / "journal" / "000000000001.jsonl").write_text(json.dumps(old | {"id": 2}) + "\n")
    with closing(Store(tmp_path)) as store:
        assert store.begin_run() == 3
        assert store.history().newest(5) == [sorted_part(2), sorted_part(1)]
        assert store.sums().glance()[0].bins == {2: 2}
        assert [one.id for one, _ in store.search().newest(Filter(0, 2e9, type=FOUND.type), 5)] == [2, 1]
        assert store.sums().of_periods([Period("", 0, 1.8e9)])[0].types == {FOUND.type: 2}
    assert (tmp_path / "sortline.revision-0001.db").exists()


def test_over_the_quota_routine_pictures_go_first_and_then_the_oldest(tmp_path):
    for parts, left in (
        (range(995, 1005), [996, 998, 1000, 1002, 1004]),
        (range(1005, 1009), [1000, 1002, 1004, 1006, 1008]),
    ):
        with closing(PictureWriter(tmp_path, 5500)) as writer:
            for part in parts:
                writer.keep(part, bytes(1000), routine=bool(part % 2))
        assert Pictures(tmp_path).parts() == left
