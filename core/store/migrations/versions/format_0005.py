"""Adds the days that retention has deleted from, and a large project's last ranks and forecast."""

from alembic import op
from sqlalchemy import Date, Double, Text

from dawnline.core.store.migrations.columns import key, required

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.create_table("purged_day", key("day", Date))
    op.create_table("ranking", key("day", Date), *required(urgencies=Text))
    op.create_table("forecast", key("at", Double), *required(outlooks=Text))
