"""Says which channels are told of an event: those of its baselines, its node and its node's owner."""

from collections.abc import Iterable

from dawnline.core.baselines.forecast.events import Event
from dawnline.core.model.instance_keys import node_number_of
from dawnline.core.store.catalog import Catalog


def has_own_recipients(catalog: Catalog, node_number: int) -> bool:
    """Return whether the node's problems are events even if no baseline depends on it."""
    return bool(catalog.owner_of(node_number) or catalog.nodes[node_number].notify)


def baseline_channels(catalog: Catalog, names: Iterable[str]) -> list[str]:
    baselines = catalog.settings.baselines
    return [channel for name in names if name in baselines for channel in baselines[name].notify]


def channels_of(catalog: Catalog, events: Iterable[Event]) -> list[str]:
    """Return the name of each channel once. The instance of a baseline's event is its key instance."""
    names: list[str] = []
    for event in events:
        names += baseline_channels(catalog, event.baselines)
        if event.instance:
            number = node_number_of(event.instance)
            names += catalog.nodes[number].notify
            if owner := catalog.owner_of(number):
                names += owner.notify
    return list(dict.fromkeys(names))
