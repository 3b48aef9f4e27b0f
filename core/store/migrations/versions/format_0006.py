"""Adds each attempt's values, modified versions, restated baselines and failed probes."""

from alembic import op
from sqlalchemy import Boolean, Column, Double, Integer, Text

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("version", Column("git_modified", Boolean))
    op.add_column("attempt", Column("values", Text))
    op.add_column("baseline_instance", Column("restated", Double))
    op.add_column("poll", Column("failed_probes", Integer))
