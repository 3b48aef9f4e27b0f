"""Reads what the instance list needs to know about its loops: their progress, and the open ones' items."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from dawnline.core.common.errors import UsageError
from dawnline.core.model.states import UNSUCCESSFUL, State
from dawnline.core.workspace.loop_items import ItemCache
from dawnline.core.workspace.views import InstanceView
from dawnline.core.workspace.workspace import Workspace
from dawnline.tui.console.content.filters import Connections, item_values_in, matching_instances, states_in

_MOST_OPENED_BY_FILTER = 3


@dataclass(frozen=True, slots=True)
class LoopRows:
    """Describes the loops of a list. Each mapping is by the loop's key."""

    counts: Mapping[int, Counter[State]] = field(default_factory=dict)  # of loops that have not succeeded
    items: Mapping[int, Sequence[InstanceView]] = field(default_factory=dict)  # of open loops
    found_by_item: Collection[int] = ()  # the loops that match the filter only through an item

    def has_unsuccessful_items(self, key: int) -> bool:
        return not UNSUCCESSFUL.isdisjoint(self.counts.get(key, ()))


def read_loops(
    workspace: Workspace,
    cache: ItemCache,
    source: Sequence[InstanceView],
    words: str,
    is_open: Mapping[int, bool],
    connections: Connections,
) -> LoopRows:
    """Read the loops among `source`. `is_open` holds the loops that the user has opened or folded.

    If the filter finds items in only a few loops, those open by themselves.
    """
    loops = [each for each in source if each.items]
    cache.forget_values_except(loops)
    if not loops:
        return LoopRows()
    counts = workspace.instances.item_counts(
        [each.key for each in loops if each.state is not State.SUCCEEDED]
    )
    found = []
    with suppress(UsageError):  # The list reports a mistake in the filter.
        for loop in loops:
            if _matches_by_item(loop, words, counts.get(loop.key, Counter()), cache, connections):
                found.append(loop.key)
    opened_by_filter = found if len(found) <= _MOST_OPENED_BY_FILTER else []
    opened = [each.key for each in loops if is_open.get(each.key, each.key in opened_by_filter)]
    return LoopRows(counts, cache.items_of(opened), frozenset(found))


def _matches_by_item(
    loop: InstanceView, words: str, counts: Counter[State], cache: ItemCache, connections: Connections
) -> bool:
    """Return whether some words do not match the loop itself, but each of them matches one of its items."""

    def matches_an_item(word: str) -> bool:
        if word.startswith("state:"):
            # Nearly every loop has items that wait or have succeeded, so only trouble counts here.
            return any(counts[state] for state in UNSUCCESSFUL if state in states_in(word))
        return any(value in cache.values_of(loop) for value in item_values_in(word, loop))

    unmatched = [
        word for word in words.casefold().split() if not matching_instances([loop], word, connections)
    ]
    return bool(unmatched) and all(map(matches_an_item, unmatched))
