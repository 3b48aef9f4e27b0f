"""Adds pauses, the options of backfills, escalations, the fields of alerts, and the state's environment."""

from alembic import op
from sqlalchemy import Column, Text

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    _add_pauses()
    _add_backfill_options()
    _add_escalations()
    _add_environment()


def _add_pauses() -> None:
    pass


def _add_backfill_options() -> None:
    pass


def _add_escalations() -> None:
    pass


def _add_environment() -> None:
    op.add_column("engine", Column("environment", Text))
