"""Finds the real cause of a long wait for a slot.

If a slow or failing task of the baseline itself held the slot, that task is the cause. If other work held
it, the cause stays the wait. If a slot was free, the engine did not start the task in time.
"""

from collections.abc import Callable, Collection, Mapping
from statistics import median

from dawnline.core.baselines.durations.node_profile import HISTORY_LENGTH
from dawnline.core.baselines.forecast.causes import Cause, largest_first
from dawnline.core.baselines.forecast.night_comparison import CauseKind
from dawnline.core.baselines.forecast.spans import Span
from dawnline.core.baselines.live.slot_waits import SlotWait, SlotWaitFinder
from dawnline.core.model.attempt import Attempt
from dawnline.core.model.instance_keys import is_scheduled_key, node_number_of
from dawnline.core.model.states import AttemptCause
from dawnline.core.store.past_durations import recent_runs
from dawnline.core.store.snapshot import Snapshot

_TRACED_SHARE = 0.1  # A wait is traced only if it is at least this share of the largest cause.
_SLOW_FACTOR = 1.25  # A holder is slow if it took this many times its usual duration.


def trace_slot_waits(
    snapshot: Snapshot,
    causes: list[Cause],
    waits: Mapping[int, Span],
    attempts: Mapping[int, list[Attempt]],
    read_scope: Callable[[], Collection[str]],
) -> list[Cause]:
    """Return the causes with the same sum. `read_scope` names the nodes that the baseline waits for."""
    traced: list[Cause] = []
    for cause in causes:
        span = waits.get(cause.key)
        is_large = cause.seconds >= causes[0].seconds * _TRACED_SHARE
        if cause.kind is not CauseKind.SLOT or span is None or not is_large:
            traced.append(cause)
        elif wait := SlotWaitFinder(snapshot).find(cause.key, span.start, span.end):
            traced += _share_with_holders(cause, _holder_causes(snapshot, wait, span, read_scope()))
        elif _are_all_limits_known(snapshot, span, attempts.get(cause.key, [])):
            traced.append(Cause(cause.key, cause.seconds, CauseKind.ENGINE, cause.took))
        else:
            traced.append(cause)
    joined: dict[tuple[int, CauseKind], Cause] = {}
    for cause in largest_first(traced):
        if larger := joined.get((cause.key, cause.activity)):
            cause = larger._replace(seconds=round(larger.seconds + cause.seconds, 6))
        joined[cause.key, cause.activity] = cause
    return largest_first([cause for cause in joined.values() if cause.seconds])


def _are_all_limits_known(snapshot: Snapshot, span: Span, attempts: list[Attempt]) -> bool:
    """Return whether the attempt after the wait needed no worker or backfill, and ran under today's pools."""
    return any(
        each.started == span.end
        and each.version == snapshot.catalog.version
        and each.worker is None
        and each.cause not in (AttemptCause.BACKFILL, AttemptCause.IMPORT)
        for each in attempts
    )


def _holder_causes(snapshot: Snapshot, wait: SlotWait, span: Span, scope: Collection[str]) -> list[Cause]:
    """Return how much longer the wait was because holders in the scope failed, or were slow."""
    entries = snapshot.catalog.entries
    # An item or a triggered instance cannot be compared with its node's usual runs, so it is other work.
    scheduled = [each for each in wait.holders if is_scheduled_key(each.instance)]
    holders = [each for each in scheduled if entries[node_number_of(each.instance)].name in scope]
    if not holders:
        return []
    numbers = {node_number_of(each.instance) for each in holders}
    runs = recent_runs(snapshot.connection, numbers, min(each.start for each in holders), HISTORY_LENGTH)
    causes = []
    for holder in holders:
        took = holder.end - holder.start
        if holder.has_failed:
            lost = holder.seconds_within(span.start, span.end)
            causes.append(Cause(holder.instance, lost / wait.limit, CauseKind.FAILED, took))
        elif of_node := runs.get(node_number_of(holder.instance)):
            usual = median(run.seconds for run in of_node)
            if took > usual * _SLOW_FACTOR:
                lost = holder.seconds_within(max(span.start, holder.start + usual), span.end)
                causes.append(Cause(holder.instance, lost / wait.limit, CauseKind.SLOW, took, usual))
    return [cause for cause in causes if cause.seconds >= 1]


def _share_with_holders(wait: Cause, holders: list[Cause]) -> list[Cause]:
    """Give the holders their seconds, out of those of the wait."""
    if not holders:
        return [wait]
    factor = min(1, wait.seconds / sum(each.seconds for each in holders))
    largest, *others = largest_first([each._replace(seconds=int(each.seconds * factor)) for each in holders])
    rest = round(wait.seconds - sum(each.seconds for each in (largest, *others)), 6)
    if rest <= len(holders):  # Only what the rounding has cut off is left.
        return [largest._replace(seconds=round(largest.seconds + rest, 6)), *others]
    return [largest, *others, wait._replace(seconds=rest)]
