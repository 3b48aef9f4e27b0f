"""Reads the rows of the instance list. This runs in a background thread."""

from collections.abc import Collection, Sequence
from datetime import date, timedelta
from typing import NamedTuple

from dawnline.core.model.states import UNSUCCESSFUL
from dawnline.core.workspace.failure_groups import FailureGroup
from dawnline.core.workspace.loop_items import ItemCache
from dawnline.core.workspace.workspace import Workspace
from dawnline.tui.console.content.filters import NO_CONNECTIONS, needs_connections
from dawnline.tui.console.content.folded_failures import FEWEST_FAILURES
from dawnline.tui.console.content.instance_listing import Listing, ListOptions, Order, listing_of
from dawnline.tui.console.content.loop_rows import read_loops

_DAY = timedelta(days=1)
_MOST_LOGS_AWAITED = 100  # With more failures, the list does not wait for their logs.


class InstancesOfDay(NamedTuple):
    """Holds the result of one read."""

    listing: Listing
    trouble_yesterday: int  # This count keeps a failure from before midnight visible.
    is_partial: bool = False  # Only the most important rows of a large day have been read so far.
    is_purged: bool = False
    has_many_failures: bool = False  # Their groups are not read with the list, but separately.


def read_day(
    workspace: Workspace,
    cache: ItemCache,
    day: date,
    options: ListOptions,
    listing: Listing | None,
    selected: Collection[object],
    groups: Sequence[FailureGroup],
) -> InstancesOfDay:
    """Read a day. `listing` is the result of the previous read, and is reused if nothing has changed.

    `groups` are the day's failures as they were last grouped. They are used if the day has many failures.
    """
    now = workspace.clock.now()
    if listing is None and options == ListOptions():
        first_rows = workspace.instances.first_rows_of_large_day(day)
        if first_rows:
            return InstancesOfDay(listing_of(first_rows, options, now, may_fold=False), 0, is_partial=True)
    source = (
        workspace.instances.on_day(day) if options.only is None else workspace.instances.get(options.only)
    )
    connections = workspace.nodes.connections() if needs_connections(options.words) else NO_CONNECTIONS
    loops = read_loops(workspace, cache, source, options.words, options.is_loop_open, connections)
    failures = sum(each.state in UNSUCCESSFUL for each in source)
    is_grouped = failures >= FEWEST_FAILURES and options.only is None and options.order is Order.STATE
    has_many_failures = is_grouped and failures > _MOST_LOGS_AWAITED
    if not has_many_failures:
        groups = workspace.failure_groups.on_day(day) if is_grouped else []
    if (
        not listing
        or listing.source != source
        or listing.loops != loops
        or listing.groups != groups
        or listing.options != options
        or options.order is Order.DURATION
    ):
        listing = listing_of(
            source,
            options,
            now,
            listing,
            selected=selected,
            loops=loops,
            groups=groups,
            connections=connections,
        )
    if options.day:
        is_purged = workspace.instances.is_purged(day)
        return InstancesOfDay(listing, 0, is_purged=is_purged, has_many_failures=has_many_failures)
    trouble_yesterday = len(workspace.instances.matching(day - _DAY, states=UNSUCCESSFUL))
    return InstancesOfDay(listing, trouble_yesterday, has_many_failures=has_many_failures)


def read_groups(workspace: Workspace, day: date) -> tuple[date, Sequence[FailureGroup]]:
    """Group a day's failures. This reads the end of each new failure's log, so it can take seconds."""
    return day, workspace.failure_groups.on_day(day)
