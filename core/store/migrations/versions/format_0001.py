"""Creates nodes, instances, attempts, requests, backfills and the lease."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Date, Double, Integer, Text

from dawnline.core.store.migrations.columns import key, optional, required

revision = "0001"
down_revision = None


def upgrade() -> None:
    engine = op.create_table(
        "engine",
        key("id", Integer),
        *required(epoch=BigInteger, stamp=BigInteger, reshaped=BigInteger),
        *optional(role=Text, host=Text, pid=Integer, birth=Text, heartbeat=Double, wanted=Double),
        *optional(covered=Double, planned_through=Date),
    )
    op.bulk_insert(engine, [{"id": 1, "epoch": 0, "stamp": 0, "reshaped": 0}])
    op.create_table(
        "version",
        key("number", Integer),
        *required(created=Double, author=Text, node_count=Integer),
        *optional(message=Text, git_commit=Text),
        *required(settings=Text, files=Text, nodes=Text),
    )
    op.create_table(
        "node",
        key("number", Integer),
        Column("folded", Text, nullable=False, unique=True),
        *required(name=Text, workflow=Text, kind=Text, timezone=Text, live=Boolean, paused=Boolean),
        *optional(owner=Text),
        *required(since=Double, definition=Text),
    )
    op.create_table(
        "instance",
        key("key", BigInteger),
        *required(node_number=Integer, scheduled=BigInteger, day=Date, due=Double, state=Text, cause=Text),
        *required(attempts=Integer, retries_used=Integer, revision=Integer, stamp=BigInteger),
        *optional(hold=Text, dry_run=Text, stop=Text, started=Double, finished=Double, exit_code=Integer),
        *optional(backfill=Integer, request=Integer, reason=Text, values=Text),
    )
    op.create_index("instance_by_node", "instance", ["node_number", "scheduled"], unique=True)
    op.create_index("instance_by_day", "instance", ["day", "stamp"])
    op.create_index("instance_by_state", "instance", ["state"])
    op.create_table(
        "edge",
        key("child", BigInteger),
        key("parent", BigInteger),
        *required(kind=Text, optional=Boolean, unlinked=Boolean),
        sqlite_with_rowid=False,
    )
    op.create_index("edge_by_parent", "edge", ["parent"])
    op.create_table(
        "attempt",
        key("instance", BigInteger),
        key("number", Integer),
        *required(state=Text, cause=Text, version=Integer, started=Double),
        *optional(request=Integer, finished=Double, exit_code=Integer, reason=Text, log=Text, boot=Text),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "request",
        key("id", Integer, counted=True),
        *required(created=Double, user=Text, verb=Text, subject=Text, state=Text),
        *optional(message=Text, answered=Double, answer=Text, affected=Text, arguments=Text),
    )
    op.create_index("request_by_state", "request", ["state"])
    op.create_table(
        "backfill",
        key("request", Integer),
        *required(first=Date, last=Date, parallel=Integer, reverse=Boolean, state=Text),
        *required(days_opened=Integer, open_days=Text, nodes=Text),
    )
    op.create_table(
        "backfill_member",
        key("backfill", Integer),
        key("day", Date),
        key("instance", BigInteger),
        *required(attempts=Integer),
        *optional(before=Text),
        sqlite_with_rowid=False,
    )
