"""Wakes the engine or the workers with PostgreSQL's NOTIFY. They also poll, so a missed one only delays."""

from enum import StrEnum

from sqlalchemy import Connection

CHANNEL = "dawnline"


class NotificationTopic(StrEnum):
    """Says what has happened, and so who should wake."""

    REQUEST = "request"  # for the engine
    REPORT = "report"  # for the engine: an attempt has ended
    WORKER = "worker"  # for the engine: a worker has started or stopped
    KILL = "kill"  # for workers


def notify_sql(topic: NotificationTopic) -> str:
    """Return the SQL expression that sends a notification. The schema's name tells projects apart."""
    return f"pg_notify('{CHANNEL}', current_schema() || ' {topic}')"


def announce(connection: Connection, topic: NotificationTopic) -> None:
    """Send a notification, which arrives when the transaction has committed."""
    if connection.dialect.name == "postgresql":
        connection.exec_driver_sql(f"SELECT {notify_sql(topic)}")
