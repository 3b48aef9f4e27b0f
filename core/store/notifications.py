"""Wakes processes on other machines. As with the doorbell, a missed notification only delays them."""

from enum import StrEnum

from sqlalchemy import Connection

CHANNEL = "dawnline"


class NotificationTopic(StrEnum):
    """Says what has happened, and so who should wake."""

    REQUEST = "request"  # for the engine
    REPORT = "report"  # for the engine: an attempt has ended
    WORKER = "worker"  # for the engine: a worker has started or stopped
    KILL = "kill"  # for workers


def announcement(topic: NotificationTopic) -> str:
    return f"pg_notify('{CHANNEL}', current_schema() || ' {topic}')"


def announce(connection: Connection, topic: NotificationTopic) -> None:
    """Send a notification, which arrives when the transaction has committed."""
    if connection.dialect.name == "postgresql":
        connection.exec_driver_sql(f"SELECT {announcement(topic)}")
