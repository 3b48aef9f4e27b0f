"""Estimates how long an instance takes, and how long a running one still needs."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property
from statistics import median

from dawnline.core.baselines.durations.model import DurationModel
from dawnline.core.baselines.durations.node_profile import HISTORY_LENGTH, rounded_duration
from dawnline.core.baselines.durations.slowdown import NightSlowdowns, Slowdown
from dawnline.core.baselines.forecast.forecast_input import ForecastInput
from dawnline.core.baselines.forecast.loop_durations import LoopDurations, loop_durations
from dawnline.core.model.instance import Instance

_SLOW_SHARE = 0.9  # This share of a node's runs are no slower than its pessimistic duration.
LEAST_SECONDS_LEFT = 1.0
_LEAST_SHARE = 0.1  # An overdue task still needs at least this share of its time so far.
SHOWN_SLOWDOWN = 0.1  # A smaller change of a duration is too small to mention.


@dataclass(frozen=True)
class Durations:
    """Estimates durations from each node's past runs, or else from its `expected` key."""

    model: DurationModel
    assumed: Mapping[int, float] = field(default_factory=dict)  # by a what-if
    nights: Mapping[date, NightSlowdowns] = field(default_factory=dict)
    pessimistic: bool = False
    loops: Mapping[int, LoopDurations] = field(default_factory=dict)  # by the key of each unfinished loop

    def with_loops(self, forecast_input: ForecastInput) -> "Durations":
        """Return the durations with the estimates for the input's loops."""
        loops = {}
        for key in forecast_input.flow.lists:
            loop = forecast_input.instances[key]
            plain = self.of_node(loop.node_number) if loop.node_number in self.model.profiles else None
            calendar = self.usual(loop) / plain if plain else 1
            loops[key] = loop_durations(forecast_input, loop, plain, calendar, self._factor_tonight(loop))
        return replace(self, loops=loops) if loops else self

    def is_known(self, instance: Instance) -> bool:
        """Return whether there is an estimate for the instance. For a loop, that needs one for its items."""
        if instance.key in self.loops and instance.node_number not in self.assumed:
            return self.loops[instance.key].is_known
        return self.of_node(instance.node_number) is not None

    def of_node(self, number: int) -> float | None:
        """Return the node's median duration, or None if it is unknown."""
        return self.assumed[number] if number in self.assumed else self.model.median(number)

    def for_ranking(self, instance: Instance) -> float:
        """Return the median duration. The engine orders its queue by this, which needs little history."""
        seconds = 0.0 if instance.dry_run else self.of_node(instance.node_number) or 0.0
        return self._from_start(instance, seconds)

    def usual(self, instance: Instance) -> float:
        """Return the duration on a normal night at this place in the calendar.

        For a check, it counts from the scheduled time. It is zero if unknown, so that the forecast is the
        earliest possible.
        """
        number = instance.node_number
        if instance.dry_run:
            return 0.0
        if instance.key in self.loops and number not in self.assumed:
            return self.loops[instance.key].whole
        profile = self.model.profiles.get(number)
        if profile is None or number in self.assumed:
            return self.of_node(number) or 0.0
        seconds = profile.usual * self.model.corrections.get(number, 1)
        if self.pessimistic:
            ascending = sorted(profile.comparable[-HISTORY_LENGTH:])
            seconds = ascending[round(_SLOW_SHARE * (len(ascending) - 1))]
        return seconds * profile.factor_at(instance.scheduled)

    def of(self, instance: Instance) -> float:
        """Return the usual duration, counted from the instance's start."""
        return self._from_start(instance, self.usual(instance))

    def likely(self, instance: Instance) -> float:
        """Return the duration to expect tonight."""
        return max(self.shortest(instance), self.of(instance) * self._factor_tonight(instance))

    def shortest(self, instance: Instance) -> float:
        """Return the least time that the instance can take, which only a check's `unchanged_for` sets."""
        polling = self.model.nodes[instance.node_number].polling
        return (polling.unchanged_for or 0) if polling else 0

    def is_overdue(self, instance: Instance, now: float) -> bool:
        """Return whether a running instance has already taken as long as it was expected to."""
        expected = self.of(instance) * self._factor_tonight(instance)
        is_known = expected > 0 or self.counts_from_schedule(instance)
        return (
            is_known
            and instance.node_number not in self.assumed
            and expected <= now - (instance.started or now)
        )

    def left(self, instance: Instance, now: float) -> float:
        """Return how long a running instance still needs. That is never zero, however overdue it is."""
        elapsed = now - (instance.started or now)
        total = self.of(instance) * self._factor_tonight(instance)
        if self.is_overdue(instance, now):
            overdue_by = elapsed - total
            longer_runs = [each for each in self._comparable_runs(instance) if each > elapsed]
            total = max(median(longer_runs or [0]), elapsed * (1 + _LEAST_SHARE), elapsed + overdue_by)
        return max(LEAST_SECONDS_LEFT, total - elapsed)

    def counts_from_schedule(self, instance: Instance) -> bool:
        """Return whether the instance is a check that passes at its usual time of day, whenever it starts."""
        return instance.node_number in self.model.checks and instance.node_number not in self.assumed

    def slowdown(self, instance: Instance) -> Slowdown | None:
        """Return the slowdown of the instance's night, or None if it does not apply to the instance."""
        night = self.nights.get(instance.day)
        node = self.model.nodes[instance.node_number]
        if night is None or instance.node_number in self.assumed or not node.takes_slot:
            return None
        return night.of(node.connections)

    def describe(self, instance: Instance) -> str:
        """Explain an adjusted duration, such as "usually 20m; 48m on Mondays", or return ""."""
        number = instance.node_number
        if instance.key in self.loops and number not in self.assumed:
            return self.loops[instance.key].describe()
        if instance.dry_run or number in self.assumed or not self.of_node(number):
            return ""
        profile = self.model.profiles.get(number)
        adjustments = profile.adjustments(instance.scheduled) if profile else []
        if abs(self.model.corrections.get(number, 1) - 1) >= SHOWN_SLOWDOWN:
            adjustments.append(f"{rounded_duration(self.usual(instance))} judging by similar nodes")
        if instance.finished is None:
            if abs(self._factor_tonight(instance) - 1) >= SHOWN_SLOWDOWN:
                adjustments.append(f"{rounded_duration(self.likely(instance))} tonight")
            if (
                profile
                and self.model.nodes[number].retries
                and (retried := sum(run.failures > 0 for run in profile.recent))
            ):
                adjustments.append(f"needed a retry in {retried} of {len(profile.recent)} runs")
        if not adjustments:
            return ""
        usual = profile.usual if profile else self.usual(instance)
        return "; ".join([f"usually {rounded_duration(usual)}", *adjustments])

    @cached_property
    def slow(self) -> "Durations":
        """Return the durations that each node's slow runs give."""
        loops = {key: loop.slow() for key, loop in self.loops.items()}
        return replace(self, pessimistic=True, loops=loops)

    def _factor_tonight(self, instance: Instance) -> float:
        slowdown = self.slowdown(instance)
        return slowdown.likely if slowdown else 1

    def _comparable_runs(self, instance: Instance) -> list[float]:
        """Return how long each of the node's last runs would have taken in this instance's place."""
        profile = self.model.profiles.get(instance.node_number)
        if profile is None:
            return []
        factor = profile.factor_at(instance.scheduled) * self._factor_tonight(instance)
        return [self._from_start(instance, each * factor) for each in profile.comparable[-HISTORY_LENGTH:]]

    def _from_start(self, instance: Instance, seconds: float) -> float:
        if instance.started is None or not self.counts_from_schedule(instance):
            return seconds
        # A check's duration counts from its scheduled time, so a late start shortens its wait.
        return max(0, seconds - (instance.started - instance.scheduled))
