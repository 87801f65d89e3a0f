"""Lots, running sums for reports and searches, downtime, named recipes, and the log of changes."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

_SUMMED = "{row}.outcome, coalesce({row}.reason, ''), iif({row}.outcome = 'sorted', coalesce({row}.type, ''), '')"
_COUNT = f"""
    INSERT INTO quarters VALUES (CAST({{row}}.triggered_at / 900 AS INTEGER), {_SUMMED}, {{step}})
        ON CONFLICT DO UPDATE SET count = count + {{step}};
    INSERT INTO lot_tallies SELECT id, {_SUMMED}, coalesce({{row}}.gate, 0), {{step}}
        FROM (SELECT * FROM lots WHERE first_part <= {{row}}.id ORDER BY first_part DESC, id DESC LIMIT 1)
        WHERE last_part IS NULL OR last_part >= {{row}}.id
        ON CONFLICT DO UPDATE SET count = count + {{step}};
    INSERT INTO minutes VALUES (CAST({{row}}.triggered_at / 60 AS INTEGER), {{row}}.id, {{row}}.id,
            {{step}}, {{step}} * ({{row}}.outcome = 'recheck'))
        ON CONFLICT DO UPDATE SET first_part = min(first_part, {{row}}.id), last_part = max(last_part, {{row}}.id),
            triggers = triggers + excluded.triggers, recheck = recheck + excluded.recheck;"""
_NOTE = """
    INSERT INTO kinds VALUES (new.outcome, coalesce(new.reason, ''), coalesce(new.type, '')) ON CONFLICT DO NOTHING;
    INSERT INTO days VALUES (CAST(new.triggered_at / 86400 AS INTEGER), new.id, new.id)
        ON CONFLICT DO UPDATE SET first_part = min(first_part, new.id), last_part = max(last_part, new.id);"""


def _integers(*names: str) -> list[sa.Column[int]]:
    return [sa.Column(name, sa.Integer, nullable=False) for name in names]


def _kind() -> list[sa.Column[str]]:
    return [sa.Column(name, sa.String, primary_key=True) for name in ("outcome", "reason", "type")]


def _key(name: str) -> sa.Column[int]:
    return sa.Column(name, sa.Integer, primary_key=True)


def upgrade() -> None:
    op.add_column("alarms", sa.Column("cause", sa.String))
    op.add_column("recipes", sa.Column("name", sa.String))
    op.add_column("recipes", sa.Column("used_at", sa.Float))
    op.create_table(
        "lots",
        _key("id"),
        sa.Column("name", sa.String, nullable=False),
        sa.Column("started_at", sa.Float, nullable=False),
        sa.Column("ended_at", sa.Float),
        sa.Column("first_part", sa.Integer, nullable=False, index=True),
        sa.Column("last_part", sa.Integer),
    )
    op.create_table(
        "spells",
        _key("id"),
        sa.Column("condition", sa.String, nullable=False),
        sa.Column("from_s", sa.Float, nullable=False),
        sa.Column("until_s", sa.Float, nullable=False, index=True),
    )
    op.create_table(
        "changes",
        _key("id"),
        sa.Column("at", sa.Float, nullable=False),
        *(sa.Column(name, sa.String, nullable=False) for name in ("who", "address", "action")),
        sa.Column("facts", sa.JSON, nullable=False),
    )
    op.create_table("kinds", *_kind(), sqlite_with_rowid=False)
    op.create_table("quarters", _key("quarter"), *_kind(), *_integers("count"), sqlite_with_rowid=False)
    op.create_table("lot_tallies", _key("lot"), *_kind(), _key("gate"), *_integers("count"), sqlite_with_rowid=False)
    op.create_table("minutes", _key("minute"), *_integers("first_part", "last_part", "triggers", "recheck"))
    op.create_table("days", _key("day"), *_integers("first_part", "last_part"))
    op.create_index("parts_by_kind", "parts", ["outcome", "reason", "type"])
    op.execute(
        f"""INSERT INTO quarters SELECT CAST(triggered_at / 900 AS INTEGER), {_SUMMED.format(row="parts")}, count(*)
        FROM parts NOT INDEXED GROUP BY 1, 2, 3, 4"""
    )
    op.execute("INSERT INTO kinds SELECT DISTINCT outcome, coalesce(reason, ''), coalesce(type, '') FROM parts")
    op.execute(
        """INSERT INTO minutes SELECT CAST(triggered_at / 60 AS INTEGER), min(id), max(id), count(*),
        sum(outcome = 'recheck') FROM parts GROUP BY 1"""
    )
    op.execute("INSERT INTO days SELECT minute / 1440, min(first_part), max(last_part) FROM minutes GROUP BY 1")
    add = _COUNT.format(row="new", step=1) + _NOTE
    op.execute(f"CREATE TRIGGER sums_insert AFTER INSERT ON parts BEGIN {add} END")
    op.execute(f"CREATE TRIGGER sums_update AFTER UPDATE ON parts BEGIN {_COUNT.format(row='old', step=-1)} {add} END")
