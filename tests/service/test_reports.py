"""Shifts, sums, searches and spreadsheets, against plain counting."""

import csv
import io
import random
from collections import Counter
from contextlib import closing
from dataclasses import replace
from datetime import date, datetime
from itertools import pairwise

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rigs.line import line_toml, wait_for
from sortline_service.downtime import Spell, condition, continued
from sortline_service.journal import JournalWriter
from sortline_service.records import Outcome, Reason, Record
from sortline_service.shifts import QUARTER_S, Calendar, Period
from sortline_service.store import Store
from sortline_service.store.search import Filter

START_S = 1_700_000_100
FATES = [(Outcome.SORTED, Reason.IDENTIFIED), (Outcome.RECHECK, Reason.UNSURE), (Outcome.LOST, Reason.CRASH)]


def hours(zone, day, **options):
    return [(one.until_s - one.from_s) / 3600 for one in Calendar(time_zone=zone).periods(day, day, **options)]


def test_the_night_shift_takes_the_clock_change():
    assert hours("Europe/Berlin", date(2026, 3, 28)) == [8, 8, 7]
    assert hours("Europe/Berlin", date(2026, 10, 24)) == [8, 8, 9]
    assert hours("Europe/Berlin", date(2026, 10, 25), whole_days=True) == [25]
    night = Calendar(time_zone="Asia/Shanghai").periods(date(2026, 12, 31), date(2026, 12, 31))[-1]
    assert (night.name, night.until_s) == (
        "2026-12-31 · 3",
        datetime.fromisoformat("2027-01-01T06:00+08:00").timestamp(),
    )


@given(
    st.sampled_from(["Europe/Berlin", "America/Santiago", "Australia/Lord_Howe", "Asia/Kathmandu"]),
    st.sets(st.integers(0, 16) | st.integers(0, 95), min_size=1, max_size=8),
)
def test_a_years_shifts_leave_no_gap_and_never_overlap(zone, quarters):
    shifts = [{"name": "s", "start": f"{n // 4:02}:{n % 4 * 15:02}"} for n in quarters]
    periods = Calendar(time_zone=zone, shifts=shifts).periods(date(2026, 1, 1), date(2026, 12, 31))
    assert len(periods) == 365 * len(shifts)
    assert all(one.from_s <= one.until_s == after.from_s for one, after in pairwise(periods))
    assert not any(one.from_s % QUARTER_S for one in periods)


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    """A clock that is set back now and then, lots that are empty or ended, and fates that change."""
    rng, records, lots, at_s, lot, begun = random.Random(0), [], {}, START_S, None, 0
    with closing(Store(tmp_path_factory.mktemp("data"))) as store, closing(JournalWriter(store.journal)) as journal:
        for number in range(1, 5001):
            while rng.random() < 0.01:
                begun += (named := rng.random() < 0.7)
                lot = begun if named else None
                store.change_lot(lot and f"lot {lot}")
            at_s += rng.uniform(0, 200) - 90_000 * (rng.random() < 0.0006)
            records.append(Record(number, at_s, type=rng.choice(["A", "B", None])))
            lots[number] = lot
            journal.append(records[-1])
            if number > 5:
                records[-5].outcome, records[-5].reason = rng.choices(FATES, [20, 3, 1])[0]
                journal.append(records[-5])
        yield store, records, lots


@given(
    st.builds(
        Filter,
        st.none() | st.floats(START_S - 50_000, START_S + 300_000),
        st.none() | st.floats(START_S, START_S + 500_000),
        st.none() | st.integers(0, 50),
        st.sampled_from([None, "A", "B", "'"]),
        st.sampled_from([None, None, *Outcome]),
        st.sampled_from([None, None, Reason.UNSURE]),
    )
)
def test_a_search_finds_what_reading_every_row_finds(filled, wanted):
    store, records, lots = filled
    expected = [
        (one, lots[one.id] and f"lot {lots[one.id]}")
        for one in reversed(records)
        if (wanted.from_s or 0) <= one.triggered_at < (wanted.until_s or 2e9)
        and wanted.lot in (None, lots[one.id])
        and all(getattr(wanted, name) in (None, getattr(one, name)) for name in ("type", "outcome", "reason"))
    ]
    search = store.search()
    assert search.newest(wanted, 7) == expected[:7]
    assert search.newest(wanted, 7, 2500) == [pair for pair in expected if pair[0].id < 2500][:7]
    assert [row.id for rows in search.export(wanted) for row in rows] == [one.id for one, _ in expected][::-1]
    assert search.count(wanted, 100) == min(len(expected), 100)


def test_the_sums_equal_the_rows(filled):
    store, records, lots = filled
    periods = [Period("", at_s, at_s + 36_000) for at_s in range(START_S - 72_000, START_S + 500_000, 36_000)]
    for summary in [*store.sums().of_periods(periods), *store.sums().of_lots(0, 1e10, 100)]:
        _, from_s, until_s = summary.period
        own = [r for r in records if (lots[r.id] == summary.lot if summary.lot else from_s <= r.triggered_at < until_s)]
        assert summary.outcomes == Counter(one.outcome for one in own)
        assert summary.types == Counter(one.type or "" for one in own if one.outcome is Outcome.SORTED)
        assert summary.reasons == Counter(one.reason for one in own if one.outcome in (Outcome.RECHECK, Outcome.LOST))
    assert sum(triggers for triggers, _ in store.sums().minutes(0, 10**8).values()) == len(records)


def test_downtime_has_its_cause_and_time_without_a_daemon_counts(tmp_path):
    story = [("stopped", [], 100), ("running", [], 500), ("running", ["disk", "jam"], 60), (None, [], 200)]
    spell, at_s = Spell(1, "stopped", START_S, START_S), START_S
    with closing(Store(tmp_path)) as store:
        for state, alarms, seconds in [*story, ("running", ["disk"], 941)]:
            for second in range(at_s, at_s + seconds) if state else ():
                for changed in continued(spell, condition(state, alarms), second):
                    store.note_spell(spell := changed)
            at_s += seconds
        store.sync(now=True)
        periods = [Period("", from_s, from_s + 900) for from_s in range(START_S - 900, at_s - 1, 900)]
        before, first, second = store.sums().of_periods(periods)
    assert first.seconds == {"stopped": 100, "running": 540, "jam": 59, "off": 201}
    assert (before.seconds, second.seconds) == ({}, {"running": 900})
    assert continued(spell, "running", at_s - 3600)[-1] == replace(
        spell, id=spell.id + 1, from_s=at_s - 3600, until_s=at_s - 3600
    )


def test_reports_and_exports_keep_a_users_text_as_text(serve, board, frames, renamed_model):
    toml = line_toml(
        board, frames({"H": 80}, {}), ["=1+1"], model=renamed_model(H="=1+1"), controller="deadline_ms = 5000"
    )
    daemon, lot = serve(toml).start(), '@批次,"7"'
    shifts = {"time_zone": "Asia/Shanghai", "shifts": [{"name": "+白班", "start": "08:00:00"}]}
    assert daemon.ask("PUT", "shifts", shifts) == shifts
    assert "quarter" in daemon.ask("PUT", "shifts", {"shifts": [{"name": "a", "start": "07:50"}]}, 422)["detail"]
    board.trigger()
    daemon.ask("POST", "lots", {"name": lot})
    board.trigger(), board.trigger()
    wait_for(lambda: daemon.status()["lot"]["counts"]["sorted"])
    daemon.ask("POST", "lots/end")
    board.trigger()

    (row,) = daemon.ask("GET", "reports?by=lot")["rows"]
    assert (row["name"], row["sorted_share"], row["types"], row["reasons"]) == (lot, 0.5, {"=1+1": 1}, {"no_part": 1})
    for by in ("shift", "day"):
        assert sum(row["counts"]["triggers"] for row in daemon.ask("GET", f"reports?by={by}")["rows"]) == 4
    assert sum(minute["recheck"] for minute in daemon.ask("GET", "trend")) == 2
    assert daemon.ask("GET", "reports?since=2020-01-01", status=422)["code"] == "span"

    def both(path):
        text, book = (
            daemon.api.get(f"/api/v1/exports/{path}&language=zh&format={kind}").content for kind in ("csv", "xlsx")
        )
        assert text.startswith(b"\xef\xbb\xbf")
        cells = list(openpyxl.load_workbook(io.BytesIO(book)).active)
        assert not any(cell.data_type == "f" for row in cells for cell in row)
        return list(csv.DictReader(io.StringIO(text.decode("utf-8-sig")))), [
            [cell.value for cell in row] for row in cells
        ]

    rows, cells = both(f"parts?lot={row['lot']}")
    assert [(one["工件号"], one["批次"], one["型号"], one["结果"]) for one in rows] == [
        ("2", f"'{lot}", "", "复检"),
        ("3", f"'{lot}", "'=1+1", "已分拣"),
    ]
    when = datetime.fromisoformat(daemon.ask("GET", "parts/3")["triggered_at"]).timestamp()
    assert int(when) == datetime.fromisoformat(f"{rows[1]['时间']}+08:00").timestamp()
    assert cells[2][:4] == [3, datetime.fromisoformat(rows[1]["时间"]), lot, "=1+1"]
    rows, cells = both("report?by=lot")
    assert (rows[0]["已分拣: =1+1"], cells[1][0], cells[1][7]) == ("1", lot, 50)
