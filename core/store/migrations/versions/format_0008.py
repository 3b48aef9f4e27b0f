"""Adds the items of loops, and triggered runs. Existing instances keep their keys."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Double, Integer, Text, text

from dawnline.core.store.migrations.columns import key, optional, required

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    for column in optional(
        loop=BigInteger, item=Text, given=Text, position=Integer, items=Integer, items_to_repeat=Text
    ):
        op.add_column("instance", column)
    # A node can now have several instances in one second.
    op.drop_index("instance_by_node", "instance")
    _create_partial_index("instance_by_node", ["node_number", "scheduled"], "loop IS NULL")
    _create_partial_index("instance_by_loop", ["loop", "state"], "loop IS NOT NULL")
    op.create_table(
        "triggered_run",
        key("request", Integer),
        *required(node_number=Integer, created=Double, downstream=Boolean),
        *optional(key=Text),
    )
    op.create_index("triggered_run_by_key", "triggered_run", ["node_number", "key"], unique=True)


def _create_partial_index(name: str, columns: list[str], condition: str) -> None:
    op.create_index(name, "instance", columns, sqlite_where=text(condition), postgresql_where=text(condition))
