"""Adds attempts' values, modified versions, restatements, downtime, failed probes and digests."""

from alembic import op
from sqlalchemy import Boolean, Column, Double, Integer, Text

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("version", Column("git_modified", Boolean))
    op.add_column("attempt", Column("values", Text))
    op.add_column("baseline_instance", Column("restated", Double))
    op.add_column("baseline_instance", Column("found_missed", Double))
    op.create_table(
        "downtime", Column("ended", Double, primary_key=True), Column("began", Double, nullable=False)
    )
    op.add_column("poll", Column("failed_probes", Integer))
    op.add_column("alert", Column("kind", Text))
    op.add_column("alert", Column("reason", Text))
    op.add_column("alert", Column("tried", Double))
    op.add_column("alert", Column("refusals", Integer))
    op.add_column("alert", Column("incident", Text))
    op.create_index("alert_by_incident", "alert", ["incident"])
    op.add_column("engine", Column("reserved", Boolean))
    op.add_column("backfill", Column("fresh_params", Boolean))
