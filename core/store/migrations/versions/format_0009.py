"""Adds pauses, the options of backfills, escalations, the fields of alerts, and the state's environment."""

from alembic import op
from sqlalchemy import Boolean, Column, Double, Integer, Text

from dawnline.core.store.migrations.columns import key, optional, required

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    _add_pauses()
    _add_backfill_options()
    _add_escalations()
    _add_environment()


def _add_pauses() -> None:
    op.create_table(
        "pause",
        key("id", Integer),
        *required(scope=Text, name=Text, began=Double, user=Text),
        *optional(until=Double, message=Text, resumed=Double),
    )


def _add_backfill_options() -> None:
    op.add_column("backfill", Column("keep_going", Boolean))
    op.add_column("backfill", Column("slots", Integer))
    op.add_column("backfill", Column("stopped_days", Text))
    op.add_column("backfill", Column("days_to_resume", Text))
    op.add_column("backfill", Column("is_resumed", Boolean))


def _add_escalations() -> None:
    op.add_column("event", Column("notified", Text))
    op.add_column("event", Column("owners_told", Text))
    op.add_column("event", Column("is_answered", Boolean))
    op.add_column("event", Column("escalation_due", Double))
    op.add_column("event", Column("escalated", Double))
    op.add_column("event", Column("escalated_to", Text))
    op.add_column("alert", Column("fields", Text))


def _add_environment() -> None:
    op.add_column("engine", Column("environment", Text))
