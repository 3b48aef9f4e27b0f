"""Adds baseline instances, events and the outbox of alerts."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Date, Double, Integer, Text

from dawnline.core.store.migrations.columns import key, optional, required

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "baseline_instance",
        key("day", Date),
        key("baseline", Text),
        key("cycle", BigInteger),
        *required(committed=Double, alert_time=Double, status=Text),
        *optional(finished=Double),
    )
    op.create_table(
        "event",
        key("id", Integer, counted=True),
        *required(kind=Text, day=Date, baselines=Text, text=Text, attempt=Integer, opened=Double, state=Text),
        *required(untold=Boolean, repeats=Integer),
        *optional(
            instance=BigInteger, status=Text, closed=Double, muted_until=Double, user=Text, told=Double
        ),
    )
    op.create_index("event_by_day", "event", ["day"])
    op.create_index("event_by_end", "event", ["closed"])
    op.create_table(
        "alert",
        key("id", Integer, counted=True),
        *required(channel=Text, events=Text, tone=Text, title=Text, body=Text, created=Double, due=Double),
        *required(state=Text, tries=Integer),
        *optional(error=Text, delivered=Double),
    )
    op.create_index("alert_by_state", "alert", ["state"])
