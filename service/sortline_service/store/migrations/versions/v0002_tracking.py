"""The tracking controller's reports, timings, recipes and alarms."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("parts", sa.Column("controller_boot", sa.Integer))
    op.add_column("parts", sa.Column("recipe", sa.String))
    op.add_column("parts", sa.Column("planned_gate", sa.Integer))
    op.add_column("parts", sa.Column("confirmed", sa.Boolean, nullable=False, server_default="0"))
    for timing in ("picture_ms", "command_ms", "reported_ms"):
        op.add_column("parts", sa.Column(timing, sa.Float))
    op.add_column("runs", sa.Column("alive_at", sa.Float))
    op.create_table(
        "recipes", sa.Column("id", sa.String, primary_key=True), sa.Column("facts", sa.JSON, nullable=False)
    )
    op.create_table(
        "alarms",
        sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("code", sa.String, nullable=False),
        sa.Column("message", sa.String, nullable=False),
        sa.Column("raised_at", sa.Float, nullable=False),
        sa.Column("cleared_at", sa.Float),
        sa.Column("acknowledged_at", sa.Float),
        sa.Column("count", sa.Integer, nullable=False),
    )
