"""Builds the fields for programs that a JSON webhook gets besides a message's title and text."""

from collections.abc import Sequence
from typing import Any

from dawnline.core.model.definitions import Settings

Fields = dict[str, Any]
_MOST_EVENTS = 100  # A longer list could make the webhook refuse the message.
_ABOUT_ONE_EVENT = ("kind", "instance", "node", "owner", "estimate")


def alert_fields(settings: Settings, alert_kind: str, events: Sequence[Fields] = ()) -> Fields:
    """Return the fields of a message about one cause. The top level describes the first of its events."""
    first = events[0] if events else {}
    return {
        "event": first.get("id"),
        **{name: first.get(name) for name in _ABOUT_ONE_EVENT},
        **_lists(events),
        "alert_kind": alert_kind,
        "project": settings.project,
        "environment": settings.environment,
    }


def digest_fields(members: Sequence[Fields]) -> Fields:
    """Return the fields of a digest. A value on which its alerts differ is None."""
    first = members[0]
    shared = {
        name: value if all(each[name] == value for each in members) else None for name, value in first.items()
    }
    events = {event["id"]: event for each in members for event in each["events"]}
    return shared | _lists(list(events.values()))


def _lists(events: Sequence[Fields]) -> Fields:
    return {
        "baselines": list(dict.fromkeys(name for event in events for name in event["baselines"])),
        "events": list(events[:_MOST_EVENTS]),
        "event_count": len(events),
    }
