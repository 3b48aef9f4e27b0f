"""Guesses the outcomes of conditions from the last days.

Each of those days is repeated as a whole. So two branches that exclude each other stay exclusive, and
branches that run together stay together.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from datetime import date

from dawnline.core.baselines.durations.node_profile import HISTORY_LENGTH
from dawnline.core.baselines.forecast.flow_facts import Branching
from dawnline.core.common.time_zones import day_of
from dawnline.core.model.definitions import Node
from dawnline.core.model.flow_history import PastOutcome
from dawnline.core.model.instance import Instance

_OutcomesByDay = dict[date, list[PastOutcome]]


def possible_branchings(
    guessed: Collection[Instance],
    known_skips: Collection[int],
    nodes: Mapping[int, Node],
    outcomes: Mapping[int, Sequence[PastOutcome]],
) -> list[Branching]:
    """Return the ways in which the conditions may turn out, the most common first."""
    by_value: dict[str, dict[int, _OutcomesByDay]] = defaultdict(dict)
    for number in {instance.node_number for instance in guessed}:
        node = nodes[number]
        assert node.when is not None
        by_value[node.when.value][number] = _by_day(outcomes.get(number, ()), node.timezone)
    skips: list[set[int]] = [set(known_skips) for _ in range(HISTORY_LENGTH)]
    for group in by_value.values():
        # These nodes test the same value, so they repeat the same days. A short history is used in turns.
        days = sorted({day for by_day in group.values() for day in by_day}, reverse=True)
        instances = [instance for instance in guessed if group.get(instance.node_number)]
        for turn, skipped in enumerate(skips):
            skipped.update(each.key for each in instances if not _runs(each, group, days[turn % len(days)]))
    return [Branching(*pair) for pair in Counter(map(frozenset, skips)).most_common()]


def _by_day(outcomes: Sequence[PastOutcome], zone: str) -> _OutcomesByDay:
    by_day: _OutcomesByDay = {}
    for outcome in outcomes:
        day = day_of(outcome.scheduled, zone)
        if day not in by_day and len(by_day) == HISTORY_LENGTH:
            break
        by_day.setdefault(day, []).append(outcome)
    return by_day


def _runs(instance: Instance, group: Mapping[int, _OutcomesByDay], day: date) -> bool:
    """Return whether the instance runs if the day repeats. Its node has some history."""
    own = group[instance.node_number]
    if day in own:
        return _held_at_same_time(instance, own[day])
    # The node was not decided on that day. It runs if no other branch did, and else as often as usual.
    if not any(_held_at_same_time(instance, other[day]) for other in group.values() if day in other):
        return True
    own_days = list(own.values())
    return _held_at_same_time(instance, own_days[day.toordinal() % len(own_days)])


def _held_at_same_time(instance: Instance, of_day: Sequence[PastOutcome]) -> bool:
    """Return the outcome of the day's cycle that is nearest to the instance's time of day."""

    def distance(outcome: PastOutcome) -> int:
        seconds = (outcome.scheduled - instance.scheduled) % 86400
        return min(seconds, 86400 - seconds)

    return min(of_day, key=distance).has_held
