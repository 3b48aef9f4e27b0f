"""Estimates how long the items of a loop take, from earlier loops and from the items that have ended."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from heapq import heapreplace
from math import ceil
from statistics import fmean, median

from dawnline.core.baselines.durations.node_profile import rounded_duration
from dawnline.core.baselines.forecast.forecast_input import ForecastInput
from dawnline.core.common.wording import count
from dawnline.core.model.definitions import Node
from dawnline.core.model.flow_history import PastLoop
from dawnline.core.model.instance import Instance
from dawnline.core.model.states import State

# The usual durations weigh as much as this many of tonight's items. Quick items may only have found no work,
# so it takes more of them to change the forecast.
_WEIGHT_AGAINST_SLOW_ITEMS = 1
_WEIGHT_AGAINST_QUICK_ITEMS = 5
_SLOW_SHARE = 0.9  # This share of the earlier loops are no slower than a slow one.
_LEAST_SECONDS_LEFT = 1.0
_LEAST_SHARE = 0.1  # An overdue item still needs at least this share of its time so far.


@dataclass(frozen=True, slots=True)
class LoopDurations:
    """Holds the estimates for one instance of a loop."""

    values: Sequence[str]  # its list; while that is not known, the list of a typical earlier loop
    by_value: Mapping[str, float]  # the usual seconds of the values that earlier loops had
    other: float | None  # the usual seconds of any other value; None if nothing is known
    factor: float = 1  # how many times as long as usual its items take tonight
    spread: Sequence[float] = ()  # the same figure for the earlier loops, in ascending order
    is_list_known: bool = True
    has_no_list: bool = False  # Its list is not known, and no earlier run shows how long it may be.
    ended: int = 0  # how many of its items have succeeded
    whole: float = 0  # the usual duration of the whole loop, if nothing else takes its slots

    @property
    def is_known(self) -> bool:
        return not self.has_no_list and (self.other is not None or not self.values)

    def usual(self, value: str | None) -> float:
        return self.by_value.get(value or "", self.other or 0)

    def likely(self, value: str | None) -> float:
        return self.usual(value) * self.factor

    def slow(self) -> "LoopDurations":
        """Return the estimates for a night that is as slow as the slow ones among the earlier loops."""
        if not self.spread:
            return self
        slow_factor = self.spread[round(_SLOW_SHARE * (len(self.spread) - 1))]
        return replace(self, factor=self.factor * max(1, slow_factor))

    def describe(self) -> str:
        """Return a text such as "40 items of about 5m each"."""
        if self.has_no_list:
            return "its list is not known yet"
        if not self.values or not self.is_known:
            return ""
        items = count(len(self.values), "item")
        average = rounded_duration(fmean(map(self.likely, self.values)))
        return f"{items if self.is_list_known else f'assuming {items}'} of about {average} each"

    def left(self, item: Instance, now: float) -> float:
        """Return how long a running item still needs. An overdue one needs as long again as it is overdue."""
        elapsed = now - (item.started or now)
        likely = self.likely(item.item)
        is_unknown = self.other is None and item.item not in self.by_value
        if elapsed < likely or is_unknown:
            return max(_LEAST_SECONDS_LEFT, likely - elapsed)
        return max(_LEAST_SECONDS_LEFT, elapsed * _LEAST_SHARE, elapsed - likely)


def most_items_at_once(node: Node, pools: Mapping[str, int], items: int) -> int:
    """Return how many of a loop's items can run at the same time."""
    limits = [items, node.max_parallel or items]
    if node.takes_slot:
        limits.append(1 if any(lock.exclusive for lock in node.locks) else pools.get(node.pool, 1))
    return max(1, min(limits))


def loop_durations(
    forecast_input: ForecastInput, loop: Instance, usual: float | None, calendar: float, tonight: float
) -> LoopDurations:
    """Return the estimates for a loop that has not succeeded.

    `usual` is the median of the node's whole runs, if it has any. `calendar` is the factor that
    the calendar, a new level or growth adds to that, and `tonight` is the night's slowdown.
    """
    flow = forecast_input.flow
    node = forecast_input.nodes[loop.node_number]
    past = flow.history.loops.get(loop.node_number, ())
    items = flow.items.get(loop.key, ())
    ended = {item.item or "": _seconds_of(item, 0) for item in items if _is_timed(item)}
    found = _from_history(past)
    values = flow.lists.get(loop.key)
    if items and (values is None or loop.state is State.RUNNING):
        values = [item.item or "" for item in items]
    elif loop.is_running_loop:
        values = []
    is_list_known = values is not None
    typical, spread = _typical_list(found, past, is_list_known=is_list_known)
    if values is None:
        values = typical
    width = most_items_at_once(node, forecast_input.pools, len(values))
    if found.other is None:
        found = replace(
            found, other=fmean(ended.values()) if ended and node.expected is None else node.expected
        )
        if usual is not None and not past:  # Its runs were imported, or came before it had `for_each`.
            found = replace(found, other=usual / max(1, ceil(len(values) / width)))
    # The calendar may only change the length of the list, so it does not apply to a list of another length.
    if len(values) == len(typical) and calendar != 1:
        by_value = {value: seconds * calendar for value, seconds in found.by_value.items()}
        found = replace(found, by_value=by_value, other=found.other and found.other * calendar)
    return replace(
        found,
        values=values,
        factor=_factor_tonight(found, ended, items, forecast_input.now, tonight),
        spread=spread,
        is_list_known=is_list_known,
        has_no_list=not is_list_known and not past and usual is None,
        ended=len(ended),
        whole=_time_for_all([found.usual(value) for value in values], width),
    )


def _from_history(past: Sequence[PastLoop]) -> LoopDurations:
    seconds_by_value = defaultdict(list)
    averages = []
    for loop in past:
        timed = {value: seconds for value, seconds in loop.items() if seconds is not None}
        for value, seconds in timed.items():
            seconds_by_value[value].append(seconds)
        if timed:
            averages.append(fmean(timed.values()))
    by_value = {value: median(seconds) for value, seconds in seconds_by_value.items()}
    return LoopDurations((), by_value, median(averages) if averages else None)


def _typical_list(
    durations: LoopDurations, past: Sequence[PastLoop], *, is_list_known: bool
) -> tuple[list[str], list[float]]:
    """Return the list of the earlier loop with the median work, and the spread of the earlier loops.

    While the list is not known, the spread includes the differences in its length.
    """
    if not past:
        return [""], []

    def usual_work(loop: PastLoop) -> float:
        return sum(map(durations.usual, loop))

    def real_work(loop: PastLoop) -> float:
        return sum(durations.usual(value) if seconds is None else seconds for value, seconds in loop.items())

    typical = sorted(past, key=usual_work)[len(past) // 2]
    if is_list_known:
        return list(typical), sorted(real_work(each) / work for each in past if (work := usual_work(each)))
    # If the list is usually empty, the longest one stands for it, and most of the spread is zero.
    typical = typical or max(past, key=usual_work)
    work = usual_work(typical)
    return list(typical), sorted(real_work(each) / work for each in past) if work else []


def _factor_tonight(
    durations: LoopDurations,
    ended: Mapping[str, float],
    items: Sequence[Instance],
    now: float,
    assumed: float,
) -> float:
    """Return how many times as long as usual the items take. With no evidence, return `assumed`."""
    seconds = dict(ended)
    running = {item.item or "": _seconds_of(item, now) for item in items if item.state is State.RUNNING}
    # One overdue item may have hung. If several run and all are overdue, the others will be slow too.
    if len(running) > 1 and all(elapsed > durations.usual(value) for value, elapsed in running.items()):
        seconds |= running
    usual = sum(map(durations.usual, seconds))
    if not usual:
        return assumed
    real = sum(seconds.values())
    weight = _WEIGHT_AGAINST_SLOW_ITEMS if real > usual * assumed else _WEIGHT_AGAINST_QUICK_ITEMS
    prior = weight * (durations.other or 0)
    return (real + prior * assumed) / (usual + prior)


def _is_timed(item: Instance) -> bool:
    """Return whether the item ran to its end. One that was marked as succeeded did not."""
    return item.has_succeeded_by_itself and item.started is not None


def _seconds_of(item: Instance, now: float) -> float:
    return max(0, (item.finished or now) - (item.started or 0))


def _time_for_all(seconds: Sequence[float], width: int) -> float:
    """Return how long these items take, if `width` of them run at a time."""
    free_times = [0.0] * width
    for each in seconds:
        heapreplace(free_times, free_times[0] + each)
    return max(free_times)
