"""Today's schema. A change needs a migration in migrations/versions."""

from sqlalchemy import JSON, Boolean, Column, Float, Integer, MetaData, String, Table, text
from sqlalchemy.schema import Index

metadata = MetaData()

parts = Table(
    "parts",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("triggered_at", Float, nullable=False),
    Column("trigger_number", Integer),
    Column("outcome", String, nullable=False),
    Column("reason", String),
    Column("gate", Integer),
    Column("type", String),
    Column("score", Float),
    Column("detections", JSON, nullable=False),
    Column("model", String),
    Column("decided_ms", Float),
    Column("controller_boot", Integer),
    Column("recipe", String),
    Column("planned_gate", Integer),
    Column("confirmed", Boolean, nullable=False, server_default="0"),
    Column("picture_ms", Float),
    Column("command_ms", Float),
    Column("reported_ms", Float),
    Column("encoder_count", Integer),
    Index("parts_in_flight", "id", sqlite_where=text("outcome = 'in_flight'")),
    Index("parts_by_kind", "outcome", "reason", "type"),
)


def _kind() -> list[Column[str]]:
    """An empty text stands for null. Only sorted parts are summed by type."""
    return [Column(name, String, primary_key=True) for name in ("outcome", "reason", "type")]


# SQL triggers keep these six true to `parts`, so that status, search and reports cost the same at any size.
tallies = Table(
    "tallies",
    metadata,
    Column("outcome", String, primary_key=True),
    Column("gate", Integer, primary_key=True),
    Column("count", Integer, nullable=False),
)
kinds = Table("kinds", metadata, *_kind(), sqlite_with_rowid=False)
quarters = Table(
    "quarters",
    metadata,
    Column("quarter", Integer, primary_key=True),  # of an hour, since 1970
    *_kind(),
    Column("count", Integer, nullable=False),
    sqlite_with_rowid=False,
)
lot_tallies = Table(
    "lot_tallies",
    metadata,
    Column("lot", Integer, primary_key=True),
    *_kind(),
    Column("gate", Integer, primary_key=True),
    Column("count", Integer, nullable=False),
    sqlite_with_rowid=False,
)
minutes = Table(
    "minutes",
    metadata,
    Column("minute", Integer, primary_key=True),
    *(Column(name, Integer, nullable=False) for name in ("first_part", "last_part", "triggers", "recheck")),
)
days = Table(
    "days",
    metadata,
    Column("day", Integer, primary_key=True),
    *(Column(name, Integer, nullable=False) for name in ("first_part", "last_part")),
)

# A lot is a range of part ids. The open one has no end.
lots = Table(
    "lots",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("name", String, nullable=False),
    Column("started_at", Float, nullable=False),
    Column("ended_at", Float),
    Column("first_part", Integer, nullable=False, index=True),
    Column("last_part", Integer),
)

spells = Table(
    "spells",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("condition", String, nullable=False),
    Column("from_s", Float, nullable=False),
    Column("until_s", Float, nullable=False, index=True),
)

changes = Table(
    "changes",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("at", Float, nullable=False),
    *(Column(name, String, nullable=False) for name in ("who", "address", "action")),
    Column("facts", JSON, nullable=False),
)

# One row for each start of the line process.
runs = Table(
    "runs",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("started_at", Float, nullable=False),
    Column("first_part", Integer, nullable=False),
    Column("complete", Boolean, nullable=False),  # every part that it numbered is in `parts`
    Column("alive_at", Float),
)

recipes = Table(
    "recipes",
    metadata,
    Column("id", String, primary_key=True),
    Column("facts", JSON, nullable=False),
    Column("name", String),  # only those that can be chosen have one
    Column("used_at", Float),
)

alarms = Table(
    "alarms",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("code", String, nullable=False),
    Column("message", String, nullable=False),
    Column("raised_at", Float, nullable=False),
    Column("cleared_at", Float),
    Column("acknowledged_at", Float),
    Column("count", Integer, nullable=False),
    Column("cause", String),
)

# How far the MQTT broker has confirmed the parts and the amendments. It has one row, once there has been a broker.
bookmark = Table(
    "bookmark",
    metadata,
    Column("id", Integer, primary_key=True),
    *(Column(name, Integer, nullable=False) for name in ("part", "amendment")),
)

# SQL triggers note here what the order of the parts' ids does not show: alarms, spells, and late news of a part.
amendments = Table(
    "amendments",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("kind", String, nullable=False),
    Column("subject", Integer, nullable=False),
)
