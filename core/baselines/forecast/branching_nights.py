"""Divides the possible nights among the ways in which the conditions may turn out.

A branch changes the order in which tasks start. So each way gets a simulation of its own.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from statistics import median_high

from dawnline.core.baselines.forecast.durations import Durations
from dawnline.core.baselines.forecast.flow_facts import Branching
from dawnline.core.baselines.forecast.forecast_input import ForecastInput
from dawnline.core.baselines.forecast.possible_nights import PossibleNights, night_count
from dawnline.core.baselines.forecast.simulation import SimulatedDay, simulate
from dawnline.core.scheduling.dispatcher import Urgency

_LARGE_DAY = 1_500  # With more simulated instances than this, fewer branchings are simulated.
_MOST_BRANCHINGS_ON_LARGE_DAY = 3


class BranchingNights:
    """Holds the possible nights of each branching. `simulated` is the simulation of the first one."""

    def __init__(
        self,
        forecast_input: ForecastInput,
        simulated: SimulatedDay,
        durations: Durations,
        urgencies: Mapping[int, Urgency],
        wanted: Collection[int],
    ) -> None:
        flow = forecast_input.flow
        branchings = flow.branchings
        if len(simulated.order) > _LARGE_DAY and len(branchings) > _MOST_BRANCHINGS_ON_LARGE_DAY:
            branchings = _fewer(branchings, forecast_input, durations)
        total = night_count(simulated)
        all_days = sum(branching.days for branching in branchings)
        self.inputs: list[ForecastInput] = []  # one for each branching
        self._days: list[SimulatedDay] = []
        self._nights: list[PossibleNights] = []
        for branching in branchings:
            branched = replace(forecast_input, flow=replace(flow, branchings=[branching]))
            self.inputs.append(branched)
            day = simulated
            if branching.skipped != flow.branchings[0].skipped:
                day = simulate(branched, durations, urgencies, wanted)
            self._days.append(day)
            count = total // all_days * branching.days if len(branchings) > 1 else total
            self._nights.append(PossibleNights(forecast_input, day, durations, count))

    def finishes_of_all(self, keys: Collection[int]) -> list[float]:
        """Return when the last of these instances finishes in each night, in ascending order."""
        return sorted(finish for nights in self._nights for finish in nights.finishes_of_all(keys))

    def typical_for(self, keys: Collection[int]) -> PossibleNights:
        """Return the nights of the branching in which the middle night of these instances lies."""
        if len(self._nights) == 1:
            return self._nights[0]
        finishes = [
            (finish, -index)
            for index, nights in enumerate(self._nights)
            for finish in nights.finishes_of_all(keys)
        ]
        return self._nights[-median_high(finishes)[1]]

    def is_always_skipped(self, key: int) -> bool:
        """Return whether an unfinished instance in a scope is skipped in every possible night."""
        return all(day.predicted[key].dry_run for day in self._days)


def _fewer(
    branchings: Sequence[Branching], forecast_input: ForecastInput, durations: Durations
) -> list[Branching]:
    """Group the branchings by the work that they skip. The one that skips least stands for its group."""

    def skipped_seconds(branching: Branching) -> float:
        return sum(durations.usual(forecast_input.instances[key]) for key in branching.skipped)

    ordered = sorted(branchings, key=skipped_seconds)
    size = -(-len(ordered) // _MOST_BRANCHINGS_ON_LARGE_DAY)
    groups = (ordered[start : start + size] for start in range(0, len(ordered), size))
    return [Branching(group[0].skipped, sum(each.days for each in group)) for group in groups]
