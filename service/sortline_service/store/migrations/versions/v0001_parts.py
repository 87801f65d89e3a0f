"""Parts, their tallies, and runs."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

_COUNT = """INSERT INTO tallies VALUES ({row}.outcome, coalesce({row}.gate, 0), {step})
    ON CONFLICT (outcome, gate) DO UPDATE SET count = count + {step};"""


def upgrade() -> None:
    op.create_table(
        "parts",
        sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("triggered_at", sa.Float, nullable=False),
        sa.Column("trigger_number", sa.Integer),
        sa.Column("outcome", sa.String, nullable=False),
        sa.Column("reason", sa.String),
        sa.Column("gate", sa.Integer),
        sa.Column("type", sa.String),
        sa.Column("score", sa.Float),
        sa.Column("detections", sa.JSON, nullable=False),
        sa.Column("model", sa.String),
        sa.Column("decided_ms", sa.Float),
    )
    op.create_index("parts_in_flight", "parts", ["id"], sqlite_where=sa.text("outcome = 'in_flight'"))
    op.create_table(
        "tallies",
        sa.Column("outcome", sa.String, primary_key=True),
        sa.Column("gate", sa.Integer, primary_key=True),
        sa.Column("count", sa.Integer, nullable=False),
    )
    op.create_table(
        "runs",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("started_at", sa.Float, nullable=False),
        sa.Column("first_part", sa.Integer, nullable=False),
        sa.Column("complete", sa.Boolean, nullable=False),
    )
    add, remove = _COUNT.format(row="new", step=1), _COUNT.format(row="old", step=-1)
    op.execute(f"CREATE TRIGGER tally_insert AFTER INSERT ON parts BEGIN {add} END")
    op.execute(f"CREATE TRIGGER tally_update AFTER UPDATE ON parts BEGIN {remove} {add} END")
