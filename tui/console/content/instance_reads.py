"""Reads the rows of the instance list. This runs in a background thread."""

from collections.abc import Collection
from datetime import date, timedelta
from typing import NamedTuple

from dawnline.core.model.states import UNSUCCESSFUL
from dawnline.core.workspace.loop_items import ItemCache
from dawnline.core.workspace.workspace import Workspace
from dawnline.tui.console.content.instance_listing import Listing, ListOptions, Order, listing_of
from dawnline.tui.console.content.loop_rows import read_loops

_DAY = timedelta(days=1)


class InstancesOfDay(NamedTuple):
    """Holds the result of one read."""

    listing: Listing
    trouble_yesterday: int  # This count keeps a failure from before midnight visible.
    is_partial: bool = False  # Only the most important rows of a large day have been read so far.
    is_purged: bool = False


def read_day(
    workspace: Workspace,
    cache: ItemCache,
    day: date,
    options: ListOptions,
    listing: Listing | None,
    selected: Collection[object],
) -> InstancesOfDay:
    """Read a day. `listing` is the result of the previous read, and is reused if nothing has changed."""
    now = workspace.clock.now()
    if listing is None and options == ListOptions():
        first_rows = workspace.instances.first_rows_of_large_day(day)
        if first_rows:
            return InstancesOfDay(listing_of(first_rows, options, now, may_fold=False), 0, is_partial=True)
    source = (
        workspace.instances.on_day(day) if options.only is None else workspace.instances.get(options.only)
    )
    loops = read_loops(workspace, cache, source, options.words, options.is_loop_open)
    if (
        not listing
        or listing.source != source
        or listing.loops != loops
        or listing.options != options
        or options.order is Order.DURATION
    ):
        listing = listing_of(source, options, now, listing, selected=selected, loops=loops)
    if options.day:
        return InstancesOfDay(listing, 0, is_purged=workspace.instances.is_purged(day))
    return InstancesOfDay(listing, len(workspace.instances.matching(day - _DAY, states=UNSUCCESSFUL)))
