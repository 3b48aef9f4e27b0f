"""Finds the instance, the item or the parent that a person has named."""

from collections.abc import Sequence
from operator import attrgetter

from dawnline.core.common.command_hints import command_line
from dawnline.core.common.errors import UsageError
from dawnline.core.common.names import fold, unknown_name_message
from dawnline.core.common.plain_text import literal_text
from dawnline.core.common.time_zones import day_of
from dawnline.core.model.ids import InstanceReference, parse_reference, split_item_id
from dawnline.core.model.instance import Instance
from dawnline.core.model.instance_keys import (
    is_scheduled_key,
    node_number_of,
    run_of,
    split_key,
    triggered_key,
)
from dawnline.core.model.states import PENDING
from dawnline.core.scheduling.horizon import DAY
from dawnline.core.store import instances, items, retention
from dawnline.core.store.catalog import Catalog
from dawnline.core.store.snapshot import Snapshot
from dawnline.core.workspace.missed_days import require_stored
from dawnline.core.workspace.views import EdgeView, InstanceDetail, InstanceView, view_of


def read_instance(snapshot: Snapshot, key: int) -> Instance:
    if (instance := instances.by_keys(snapshot.connection, [key]).get(key)) is None:
        raise UsageError(f"{snapshot.catalog.id_of(key)} does not exist")
    return instance


def find_instance(snapshot: Snapshot, text: str) -> InstanceView:
    loop_id, item = _split_item(snapshot.catalog, text)
    if item is not None:
        return find_items(snapshot, find_instance(snapshot, loop_id), [item])[0]
    reference = parse_reference(text)
    catalog = snapshot.catalog
    entry = catalog.find(reference.node)
    if reference.run is not None:
        return view_of(read_instance(snapshot, triggered_key(entry.number, reference.run)), catalog)
    day = reference.day or day_of(snapshot.now, entry.timezone)
    require_stored(snapshot, [entry.number], [day])
    # After a change of zone, the date in an id may be one day before or after the instance's day.
    stored = instances.matching(snapshot.connection, days=[day - DAY, day, day + DAY], nodes=[entry.number])
    nearby = [view_of(instance, catalog) for instance in stored]
    on_day = [view for view in nearby if view.day == day]
    if reference.clock is None:
        matches = on_day
    else:
        matches = [view for view in nearby if reference.matches(view.scheduled, view.zone)]
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise UsageError(f"{text} could be any of {len(matches)} instances: {_short_id_list(matches)}")
    if on_day:
        raise UsageError(f"there is no instance {text}; that day has {_short_id_list(on_day)}")
    if triggered := instances.matching(snapshot.connection, days=[day], nodes=[entry.number], triggered=True):
        ids = _short_id_list([view_of(instance, catalog) for instance in triggered])
        raise UsageError(f"{entry.name} has no scheduled instance on {day}; name a triggered one: {ids}")
    if retention.is_purged(snapshot.connection, day):
        raise UsageError(f"{entry.name} has no instance on {day}: retention has deleted from that day")
    command = command_line("run", "--day", str(day), "--node", entry.name)
    hint = f"; `{command}` runs it" if entry.live else ""
    raise UsageError(f"{entry.name} has no instance on {day}{hint}")


def is_loop(catalog: Catalog, view: InstanceView) -> bool:
    if view.item is not None:
        return False
    has_list = catalog.nodes[node_number_of(view.key)].for_each is not None
    return view.items is not None or has_list


def find_items(snapshot: Snapshot, loop: InstanceView, texts: Sequence[str]) -> list[InstanceView]:
    """Find items by their values or their ids. An item that has left the list is found too, for its logs."""
    if loop.item is not None:
        raise UsageError(f"{loop.id} is already an item; give its loop's id with --item")
    stored = items.by_value(snapshot.connection, loop.key)
    if not stored:
        raise UsageError(f"{loop.id} has no items: {_why_no_items(snapshot.catalog, loop)}")
    found = []
    for text in texts:
        value = text
        if text not in stored and text.startswith(f"{loop.id}["):
            value = split_item_id(text)[1] or text
        if value not in stored:
            known = [literal_text(each.item or "") for each in sorted(stored.values(), key=attrgetter("key"))]
            raise UsageError(f"{loop.id}: {unknown_name_message('item', value, known)}")
        found.append(view_of(stored[value], snapshot.catalog))
    return found


def find_parent(catalog: Catalog, detail: InstanceDetail, text: str) -> EdgeView:
    reference = parse_reference(text)
    entry = catalog.find(reference.node)
    matches = []
    for edge in detail.parents:
        if node_number_of(edge.key) == entry.number and _names_key(reference, edge.key, entry.timezone):
            matches.append(edge)
    if len(matches) > 1:
        raise UsageError(f"{text} could be any of {len(matches)} parents: {_short_id_list(matches)}")
    if not matches:
        hint = f"its parents are {_short_id_list(detail.parents)}" if detail.parents else "it has none"
        raise UsageError(f"{text} is not a parent of {detail.instance.id}; {hint}")
    return matches[0]


def _split_item(catalog: Catalog, text: str) -> tuple[str, str | None]:
    """Split the id of an item. It may be as short as `export[eu]`, unless a node has such a name."""
    node, bracket, rest = text.strip().partition("[")
    if bracket and rest.endswith("]") and "@" not in node:
        names = {fold(entry.name) for entry in catalog.entries.values()}
        if fold(node) in names and fold(text.strip().partition("@")[0]) not in names:
            return node, rest[:-1]
    return split_item_id(text)


def _why_no_items(catalog: Catalog, loop: InstanceView) -> str:
    if not is_loop(catalog, loop):
        return "it is not a loop, because its node has no for_each"
    if loop.dry_run:
        return "it is skipped"
    if loop.items == 0:
        return "its list is empty"
    if loop.state in PENDING:
        return "its list is read when it starts"
    return "its list was never read"


def _names_key(reference: InstanceReference, key: int, zone: str) -> bool:
    if is_scheduled_key(key):
        return reference.run is None and reference.matches(split_key(key)[1], zone)
    return reference.day is None and reference.run in (None, run_of(key))


def _short_id_list(found: Sequence[InstanceView | EdgeView]) -> str:
    ids = [each.id for each in found]
    return ", ".join(ids if len(ids) <= 4 else [*ids[:2], "...", ids[-1]])
