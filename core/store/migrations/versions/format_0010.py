"""Adds the files of the folders that a deploy fixes, such as a dbt project."""

from alembic import op
from sqlalchemy import LargeBinary, Text

from dawnline.core.store.migrations.columns import key, required

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.create_table("deployed_file", key("digest", Text), *required(content=LargeBinary))
