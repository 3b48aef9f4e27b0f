"""Adds the progress of checks."""

from alembic import op
from sqlalchemy import BigInteger, Double, Integer, Text

from dawnline.core.store.migrations.columns import key, optional, required

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "poll",
        key("instance", BigInteger),
        *required(attempt=Integer, waits_for=Text, deadline=Double, probes=Integer),
        *optional(
            next_at=Double, probed=Double, finding=Text, detail=Text, fingerprint=Text, steady_since=Double
        ),
    )
