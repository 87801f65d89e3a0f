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
    Index("parts_in_flight", "id", sqlite_where=text("outcome = 'in_flight'")),
)

# Kept equal to a count of `parts` by SQL triggers, so that the status costs the same at any size.
tallies = Table(
    "tallies",
    metadata,
    Column("outcome", String, primary_key=True),
    Column("gate", Integer, primary_key=True),
    Column("count", Integer, nullable=False),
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

recipes = Table("recipes", metadata, Column("id", String, primary_key=True), Column("facts", JSON, nullable=False))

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
)
