"""Wakes processes on other machines. As with the doorbell, news that is missed only delays them."""

from enum import StrEnum

from sqlalchemy import Connection

CHANNEL = "dawnline"


class Topic(StrEnum):
    REQUEST = "request"  # for the engine
    REPORT = "report"  # for the engine: an attempt has ended
    WORKER = "worker"  # for the engine: one has come or gone
    KILL = "kill"  # for workers


def announcement(topic: Topic) -> str:
    return f"pg_notify('{CHANNEL}', current_schema() || ' {topic}')"


def announce(connection: Connection, topic: Topic) -> None:
    """It is heard once the transaction has committed."""
    if connection.dialect.name == "postgresql":
        connection.exec_driver_sql(f"SELECT {announcement(topic)}")
