"""Adds workers, their claims, and the files that they send."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Double, Integer, LargeBinary, Text, text

from dawnline.core.store.migrations.columns import key, optional, required

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    for column in optional(worker=Text, folder=Text, report=Text):
        op.add_column("attempt", column)
    in_hand = text("worker <> '' AND report IS NULL")
    op.create_index("attempt_in_hand", "attempt", ["worker"], sqlite_where=in_hand, postgresql_where=in_hand)
    op.create_table(
        "worker",
        key("name", Text),
        *required(host=Text, pid=Integer, folder=Text, in_engine=Boolean, heartbeat=Double, stopped=Boolean),
        *optional(birth=Text, pools=Text),
    )
    op.create_table(
        "chunk", key("file", Text), key("start", BigInteger), *required(reached=BigInteger, data=LargeBinary)
    )
