import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from sortline_hardware.errors import InputError
from sortline_service.journal import JournalWriter
from sortline_service.records import Outcome, Reason, Record
from sortline_service.store import Store
from sortline_service.store.database import open_database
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
    assert store.counts().outcomes == {"in_flight": 2}
    journal(store, sorted_part(1), sorted_part(1))
    assert +store.counts().outcomes == {"in_flight": 1, "sorted": 1}
    assert store.counts().bins == {2: 1}
    assert store.newest(5) == [Record(2, 1e9), sorted_part(1)]


def test_after_a_power_cut_the_journal_is_read_and_ids_skip_ahead(store):
    commanded = replace(sorted_part(2), outcome=Outcome.IN_FLIGHT)
    journal(store, sorted_part(1), commanded)
    with next(store.journal.glob("*.jsonl")).open("ab") as segment:
        segment.write(b'\0\0\0\n{"id": 3, "trig')
    store.close()
    for first in (3 + SKIPPED_IDS, 3 + 2 * SKIPPED_IDS):  # and again, before anything is written
        with closing(Store(store.journal.parent)) as again:
            assert again.begin_run() == first
            assert again.newest(5) == [replace(commanded, outcome=Outcome.LOST, reason=Reason.CRASH), sorted_part(1)]


def test_a_journal_that_is_older_than_the_database_undoes_nothing(store):
    journal(store, sorted_part(1))
    store.sync()
    journal(store, Record(1, 1e9))
    store.end_run()
    assert store.newest(1) == [sorted_part(1)]


def test_after_a_clean_end_ids_go_on(store):
    journal(store, sorted_part(1))
    store.end_run()
    store.close()
    with closing(Store(store.journal.parent)) as again:
        assert again.begin_run() == 2


def test_finished_segments_are_deleted(store):
    journal(store, *map(sorted_part, range(1, 10_001)))
    assert len(list(store.journal.glob("*.jsonl"))) > 2
    assert store.counts().outcomes == {"sorted": 10_000}
    assert len(list(store.journal.glob("*.jsonl"))) == 1


def test_a_locked_database_loses_nothing(store):
    with database(store) as other:
        other.execute("BEGIN IMMEDIATE")
        journal(store, sorted_part(1))
        assert store.newest(1) == []
        assert "locked" in store.problem
    store.sync()
    assert (store.problem, store.newest(1)) == (None, [sorted_part(1)])


def test_a_second_daemon_is_refused(store):
    with pytest.raises(InputError, match="another sortline is using"):
        Store(store.journal.parent)


def test_a_newer_or_damaged_database_is_left_as_it_is(store, tmp_path):
    with database(store) as other:
        other.execute("UPDATE alembic_version SET version_num = '9999'")
    store.close()
    with pytest.raises(InputError, match="a newer sortline wrote it"):
        Store(store.journal.parent)
    (tmp_path / "sortline.db").write_text("damaged " * 100)
    with pytest.raises(InputError, match=r"sortline\.db: cannot open the database"):
        Store(tmp_path)
    assert (tmp_path / "sortline.db").read_text() == "damaged " * 100
