"""The latched encoder count, and what a broker needs to catch up."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

_FOLLOWED = "EXISTS (SELECT 1 FROM bookmark)"
_AMENDED = {
    "part_corrected": (
        "part",
        "UPDATE ON parts",
        f"old.outcome != 'in_flight' AND (old.outcome, old.reason) IS NOT (new.outcome, new.reason) AND {_FOLLOWED}",
    ),
    "part_out_of_turn": ("part", "INSERT ON parts", f"new.id < (SELECT max(id) FROM parts) AND {_FOLLOWED}"),
    "alarm_raised": ("alarm", "INSERT ON alarms", _FOLLOWED),
    "alarm_changed": ("alarm", "UPDATE ON alarms", _FOLLOWED),
    "spell_begun": ("spell", "INSERT ON spells", _FOLLOWED),
}


def upgrade() -> None:
    op.add_column("parts", sa.Column("encoder_count", sa.Integer))
    op.create_table(
        "amendments",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("kind", sa.String, nullable=False),
        sa.Column("subject", sa.Integer, nullable=False),
    )
    op.create_table(
        "bookmark",
        sa.Column("id", sa.Integer, primary_key=True),
        *(sa.Column(name, sa.Integer, nullable=False) for name in ("part", "amendment")),
    )
    for name, (kind, event, condition) in _AMENDED.items():
        note = f"INSERT INTO amendments (kind, subject) VALUES ('{kind}', new.id);"
        op.execute(f"CREATE TRIGGER {name} AFTER {event} WHEN {condition} BEGIN {note} END")
