"""Tries the possible actions in the forecast, and keeps those that save the most time.

A simulation with the likely durations is quick, so it chooses among the actions. Only the chosen ones get
the full forecast, with all its possible nights.
"""

from math import inf
from typing import NamedTuple

from dawnline.core.baselines.forecast.advice.actions import AdviceKind, AdvisedAction
from dawnline.core.baselines.forecast.advice.candidates import Candidates, Variants
from dawnline.core.baselines.forecast.assessment import Assessment, BaselineForecast
from dawnline.core.baselines.forecast.branching_nights import BranchingNights
from dawnline.core.baselines.forecast.forecast_input import ForecastInput
from dawnline.core.baselines.forecast.odds import Odds
from dawnline.core.baselines.forecast.simulation import SimulatedDay, simulate

_MOST_SPEEDUPS = 4
_LARGE_DAY = 1_500  # With more simulated instances than this, fewer actions get the full forecast.
_MOST_SPEEDUPS_ON_LARGE_DAY = 2
_GOOD_SHARE = 0.9  # A smaller change is preferred if it saves this share of what the largest one saves.
# An action must save this many seconds or, in a short night, this share of the time that is left.
_NOTABLE_SECONDS = 60
_NOTABLE_SHARE = 0.1
_LEAST_REPAIR_DELAY_SECONDS = 3600


class Advice(NamedTuple):
    """Holds an action with the result of its trial."""

    action: AdvisedAction
    saves: float  # seconds
    odds: Odds  # if the action is carried out now
    # The forecast already assumes that a repair is made now. So its saving is measured against making it at
    # this later time. Any other action has None, and is measured against the forecast.
    instead_of: float | None = None


def advise(
    assessment: Assessment, forecast: BaselineForecast, candidates: Candidates, *, is_in_trouble: bool
) -> list[Advice]:
    """Return the repairs that the promise needs, and then the actions that save most."""
    if forecast.finished or forecast.odds is None:
        return []
    trials = _Trials(assessment, forecast, forecast.odds)
    repairs = list(map(trials.repair, candidates.repairs()))
    return [*repairs, *trials.best_of(candidates.speedups(is_in_trouble=is_in_trouble))]


class _Trials:
    """Repeats one promise's forecast with changed inputs. The durations and the ranks stay the same."""

    def __init__(self, assessment: Assessment, forecast: BaselineForecast, odds: Odds) -> None:
        self._assessment = assessment
        self._input = assessment.forecast_input
        self._promise = forecast.promise
        self._odds = odds
        self._wanted = {key for each in assessment.promise_forecasts for key in each.scope}
        self._estimate = odds.finish_range.p50
        seconds_left = self._estimate - self._input.now
        self._least_saving = max(1, min(_NOTABLE_SECONDS, seconds_left * _NOTABLE_SHARE))

    def repair(self, action: AdvisedAction) -> Advice:
        """Compare a repair now with one at the committed time, or in an hour if that is later."""
        later = max(self._promise.committed, self._input.now + _LEAST_REPAIR_DELAY_SECONDS)
        delayed = self._full_forecast(action.applied_to(self._input, later))
        return Advice(action, max(0, delayed.finish_range.p50 - self._estimate), self._odds, later)

    def best_of(self, speedups: list[Variants]) -> list[Advice]:
        rough = [(self._rough_saving(variants[-1]), variants) for variants in speedups]
        rough.sort(key=lambda pair: -pair[0])
        is_large = len(self._assessment.simulated.order) > _LARGE_DAY
        found = []
        for largest_saving, variants in rough[: _MOST_SPEEDUPS_ON_LARGE_DAY if is_large else _MOST_SPEEDUPS]:
            if largest_saving < self._least_saving:
                break
            enough = largest_saving * _GOOD_SHARE
            action = next(
                (each for each in variants[:-1] if self._rough_saving(each) >= enough), variants[-1]
            )
            odds = self._full_forecast(action.applied_to(self._input, self._input.now))
            saves = min(self._estimate - odds.finish_range.p50, self._most_saving(action))
            if saves >= self._least_saving:
                found.append(Advice(action, saves, odds))
        return sorted(found, key=lambda advice: -advice.saves)

    def _most_saving(self, action: AdvisedAction) -> float:
        """Limit the saving of a restart. The forecast lets a task run on, but its `timeout` would stop it."""
        if action.kind is not AdviceKind.RESTART:
            return inf
        instance = self._input.instance_or_missing(action.keys[0])
        node = self._input.nodes[instance.node_number]
        if node.timeout is None or instance.started is None:
            return inf
        return instance.started + node.timeout - self._input.now

    def _rough_saving(self, action: AdvisedAction) -> float:
        changed = self._simulate(action.applied_to(self._input, self._input.now))
        return self._finish(self._assessment.simulated) - self._finish(changed)

    def _full_forecast(self, changed: ForecastInput) -> Odds:
        assessment = self._assessment
        simulated = self._simulate(changed)
        nights = BranchingNights(changed, simulated, assessment.durations, assessment.urgencies, self._wanted)
        return Odds(nights.finishes_of_all(self._promise.members))

    def _simulate(self, changed: ForecastInput) -> SimulatedDay:
        return simulate(changed, self._assessment.durations, self._assessment.urgencies, self._wanted)

    def _finish(self, simulated: SimulatedDay) -> float:
        members = (simulated.predicted.get(key) for key in self._promise.members)
        return max(member.finished or 0 for member in members if member)
