"""Fills a data folder with a long history, as the line would have, and in a fraction of the time."""

import sqlite3
import time
from contextlib import closing

from sortline_service.store import Store

LOT_S, SPELL_S = 4 * 3600, 600
# Ten types. One part in 25 is rechecked, for four reasons, and one in a million is lost.
_PARTS = """
WITH RECURSIVE numbers(id) AS (SELECT :first UNION ALL SELECT id + 1 FROM numbers WHERE id < :last),
drawn AS (SELECT id, id * 2654435761 % 1000003 AS lot FROM numbers),
named AS (SELECT id, char(65 + lot % 10) AS type, lot % 10 + 1 AS gate,
    CASE WHEN lot = 77 THEN 4 ELSE lot / 10 % 100 + 5 * (lot / 10 % 100 > 3) END AS fate FROM drawn)
INSERT INTO parts (id, triggered_at, trigger_number, outcome, reason, gate, type, score, detections, model, recipe,
    planned_gate, picture_ms, decided_ms, command_ms, reported_ms)
SELECT id, :start + id * :step, id, CASE WHEN fate < 4 THEN 'recheck' WHEN fate = 4 THEN 'lost' ELSE 'sorted' END,
    CASE fate WHEN 0 THEN 'unsure' WHEN 1 THEN 'cut_off' WHEN 2 THEN 'too_close' WHEN 3 THEN 'mixed_types'
        WHEN 4 THEN 'crash' ELSE 'identified' END,
    gate * (fate > 3), type, 0.93, '[["' || type || '", 0.93, [262.1, 150.4, 459.8, 341.2], 0.94, 0.99]]',
    'tiles.sortline@00000000', '00000000', gate, 2.1, 6.2, 6.4, 1310.5
FROM named"""


def fill(folder, parts, days):
    """The last part is an hour old. A folder that is filled already stays as it is."""
    if (folder / "sortline.db").exists():
        return
    Store(folder).close()
    span_s = int(days * 86400)
    start_s = time.time() - 3600 - span_s
    with closing(sqlite3.connect(folder / "sortline.db")) as db:
        db.execute("PRAGMA cache_size = -500000")
        for at_s in range(0, span_s, LOT_S):
            first, last = at_s * parts // span_s + 1, min(at_s + LOT_S, span_s) * parts // span_s
            lot = (f"lot {at_s // LOT_S + 1}", start_s + at_s, start_s + at_s + LOT_S, first, last)
            db.execute("INSERT INTO lots VALUES (NULL, ?, ?, ?, ?, ?)", lot)
            db.execute(_PARTS, {"first": first, "last": last, "start": start_s, "step": span_s / parts})
            db.commit()
        for at_s in range(0, span_s, SPELL_S):
            spells = [("running", at_s, at_s + SPELL_S - 20), ("jam", at_s + SPELL_S - 20, at_s + SPELL_S)]
            db.executemany(f"INSERT INTO spells VALUES (NULL, ?, {start_s} + ?, {start_s} + ?)", spells)
        db.commit()
