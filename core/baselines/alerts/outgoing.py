"""Defines the message that `Sender` passes to its child process, and the receipt that comes back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum


@dataclass(frozen=True, slots=True)
class OutgoingMessage:
    """Holds one message. `opens`, `closes` and `closes_all` are for services with incidents."""

    tone: str
    title: str
    body: str
    opens: str | None = None  # the key of the incident to open; None for a recovery
    closes: Sequence[str] = ()  # the keys of the incidents that a recovery ends
    closes_all: bool = False  # whether the channel has no other open incident
    fields: Mapping[str, object] = field(default_factory=dict)  # for a JSON webhook


class Receipt(StrEnum):
    """Says what was done with a message that did not fail."""

    SENT = "sent"
    OPENED = "opened"  # it was sent as an incident, which a recovery can close
    NOTHING_TO_CLOSE = "nothing_to_close"  # a recovery was not sent, because it would open an incident
