"""Adds each attempt's result, and the type of the executor that runs it."""

from alembic import op
from sqlalchemy import Column, Text

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.add_column("attempt", Column("result", Text))
    op.add_column("attempt", Column("executor", Text))
