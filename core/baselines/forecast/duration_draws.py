"""Draws possible durations for an instance, one for each of many possible nights.

Nothing here is random from one call to the next, so the same state always gives the same numbers. The draws
of one instance cover its distribution evenly, in an order that depends only on the instance's key.
"""

import random
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from itertools import accumulate, cycle
from math import exp, log
from typing import NamedTuple, TypeVar

from dawnline.core.baselines.durations.slowdown import Slowdown
from dawnline.core.baselines.forecast.durations import Durations
from dawnline.core.model.definitions import Node
from dawnline.core.model.instance import Instance
from dawnline.core.model.timed_run import TimedRun

_SEED = 0
_SHUFFLES = 53
_FARTHEST_SCALES = 4.5  # No draw is more than this many scales from the usual duration.
_UNMEASURED_SCALE = 0.1  # for a node whose noise cannot be measured yet
_FEWEST_LOOPS = 3  # Fewer earlier loops do not show the noise of their items.
_DRIFT_SHARE = 0.2  # The rest of a night can differ from its start by this share of a typical node's noise.
_STUCK_CHANCE = 0.08  # that a run takes longer than its node's past runs can explain
_OVERDUE_SCALE = 0.7  # for the time that such a run still needs
# These are added to an instance's key, so that its outliers and its retries fall in unrelated nights.
_OUTLIER_KEY_OFFSET = 1 << 23
_RETRY_KEY_OFFSET = 1 << 22


_Event = TypeVar("_Event")


class DrawnSeconds(NamedTuple):
    """Holds how long an instance takes in each night, if no pause holds one of its retries."""

    seconds: list[float]
    retries: dict[int, list[float]]  # for the nights with retries: after how many seconds each one is due


class DurationDraws:
    """Draws `count` nights. They are ordered by their slowdown, so the middle one has the likely slowdown."""

    def __init__(self, durations: Durations, count: int) -> None:
        self._durations = durations
        self._count = count
        self._factors_by_slowdown: dict[Slowdown | None, list[float]] = {None: [1.0] * count}
        self._factors_by_loop: dict[int, list[float]] = {}

    def whole(self, instance: Instance) -> list[float]:
        """Return how long the instance takes from its start, or a check from its scheduled time."""
        durations = self._durations
        number = instance.node_number
        usual = durations.usual(instance)
        if not usual or number in durations.assumed:
            return [usual] * self._count
        night = self._night_factors(durations.slowdown(instance))
        noise = durations.model.noise.of(number, instance.scheduled)
        if noise is None:
            # These are not shuffled. So a guess at the noise widens the range, but does not move its middle.
            factors = _spread(_UNMEASURED_SCALE, self._count)
            return [usual * slowdown * factor for slowdown, factor in zip(night, factors, strict=True)]
        factors = _spread(round(noise.scale, 3), self._count)
        order = _order(instance.key, self._count)
        seconds = [usual * factor * factors[place] for factor, place in zip(night, order, strict=True)]
        outliers = self._draws_for(noise.outliers, noise.runs, instance.key + _OUTLIER_KEY_OFFSET)
        for draw, deviation in outliers:
            seconds[draw] = usual * night[draw] * exp(deviation)
        return seconds

    def with_retries(self, instance: Instance, elapsed: float = 0) -> DrawnSeconds:
        """Return the whole durations, with the time for retries added as often as the node needed them."""
        seconds = self.whole(instance)
        model = self._durations.model
        number = instance.node_number
        node = model.nodes[number]
        profile = model.profiles.get(number)
        if node.retries <= instance.retries_used or profile is None or number in self._durations.assumed:
            return DrawnSeconds(seconds, {})
        # If the attempt has already run for longer than a failed one did, that failure cannot repeat.
        past_retries = [
            _retry_times(node, run, instance.retries_used)
            for run in profile.recent
            if instance.retries_used < run.failures <= node.retries and run.failed_seconds >= elapsed
        ]
        retries = dict(self._draws_for(past_retries, len(profile.recent), instance.key + _RETRY_KEY_OFFSET))
        for draw, times in retries.items():
            seconds[draw] += times[-1]
        return DrawnSeconds(seconds, retries)

    def remaining(self, instance: Instance, now: float) -> DrawnSeconds:
        """Return how long a running instance still needs. The times of its retries count from `now`."""
        durations = self._durations
        left = durations.left(instance, now)
        if durations.counts_from_schedule(instance):
            elapsed = now - instance.scheduled
            totals, all_retries = DrawnSeconds(self.whole(instance), {})
        else:
            elapsed = now - (instance.started or now)
            totals, all_retries = self.with_retries(instance, elapsed)
        possible = [draw for draw, total in enumerate(totals) if total > elapsed]
        noise = durations.model.noise.of(instance.node_number, instance.scheduled)
        stuck = 0
        if durations.is_overdue(instance, now):
            stuck = self._stuck_draws(len(possible) if noise and noise.runs > 1 else 0)
        if stuck == self._count:
            return DrawnSeconds([left * factor for factor in _spread(_OVERDUE_SCALE, stuck)], {})
        if not possible:
            return DrawnSeconds([left] * self._count, {})
        if noise is None:
            sources = list(range(self._count))
            seconds = [max(left / 10, total - elapsed) for total in totals]
        else:
            # A draw in which the instance would have ended already is replaced by one that is still possible.
            replacements = cycle(possible)
            sources = [draw if total > elapsed else next(replacements) for draw, total in enumerate(totals)]
            seconds = [totals[source] - elapsed for source in sources]
        retries = {
            draw: [time - elapsed for time in all_retries[source] if time >= elapsed]
            for draw, source in enumerate(sources)
            if source in all_retries
        }
        chosen = _order(instance.key + (1 << 21), self._count)[:stuck]
        for draw, factor in zip(chosen, _spread(_OVERDUE_SCALE, stuck), strict=True):
            seconds[draw] = left * factor
            retries.pop(draw, None)
        return DrawnSeconds(seconds, retries)

    def loop_factors(self, loop: Instance) -> list[float]:
        """Return how many times their likely duration a loop's items take. The earlier loops show that."""
        if loop.key not in self._factors_by_loop:
            self._factors_by_loop[loop.key] = self._draw_loop_factors(loop)
        return self._factors_by_loop[loop.key]

    def _draw_loop_factors(self, loop: Instance) -> list[float]:
        if loop.node_number in self._durations.assumed:
            return [1.0] * self._count
        estimates = self._durations.loops[loop.key]
        spread = estimates.spread
        if not spread or (len(spread) < _FEWEST_LOOPS and estimates.is_list_known):
            factors = _spread(_UNMEASURED_SCALE, self._count)  # As in `whole`, these are not shuffled.
        else:
            ascending = [spread[int(share * len(spread))] for share in _shares(self._count)]
            factors = [ascending[place] for place in _order(loop.key, self._count)]
        # The items that have ended show how slow tonight is, so less is left to chance.
        doubt = (1 + estimates.ended) ** -0.25
        return [1 + (factor - 1) * doubt for factor in factors]

    def _stuck_draws(self, ordinary_draws: int) -> int:
        """Return in how many draws an overdue instance is stuck, given how many ordinary draws last longer.

        Half of all runs take longer than the median, so one that is just overdue is rarely stuck.
        """
        expected_stuck = _STUCK_CHANCE * self._count
        return round(self._count * expected_stuck / max(ordinary_draws, expected_stuck))

    def _night_factors(self, slowdown: Slowdown | None) -> list[float]:
        if slowdown is not None and slowdown not in self._factors_by_slowdown:
            drifts = _spread(_DRIFT_SHARE * (self._durations.model.noise.typical_scale or 0), self._count)
            self._factors_by_slowdown[slowdown] = sorted(
                slowdown.factor(share) * drifts[place]
                for share, place in zip(_shares(self._count), _order(0, self._count), strict=True)
            )
        return self._factors_by_slowdown[slowdown]

    def _draws_for(self, events: Sequence[_Event], runs: int, key: int) -> Iterator[tuple[int, _Event]]:
        """Choose draws for rare events, such as retries. Each happens as often as it did in `runs` runs."""
        if events:
            chosen = _order(key, self._count)[: round(self._count * len(events) / runs)]
            yield from zip(chosen, cycle(events))


def _retry_times(node: Node, run: TimedRun, retries_used: int) -> list[float]:
    """Return how long after the start each retry is due, if the failures of a past run happen again."""
    retries = range(retries_used, run.failures)
    failed_seconds = run.failed_seconds / len(retries)
    return list(accumulate(failed_seconds + node.delay_before_retry(used) for used in retries))


def _shares(count: int) -> list[float]:
    """Return `count` probabilities that are evenly spaced between 0 and 1."""
    return [(place + 0.5) / count for place in range(count)]


@lru_cache(maxsize=2048)
def _spread(scale: float, count: int) -> list[float]:
    """Return ascending factors that cover a logistic distribution of deviations evenly.

    The slow side grows by equal steps, not by equal factors. A run that finds little work may take a tenth of
    the usual time, and that is no reason to expect runs that take ten times as long.
    """
    return [exp(scale * each) if each < 0 else 1 + scale * each for each in _logistic_quantiles(count)]


@cache
def _logistic_quantiles(count: int) -> list[float]:
    deviations = (log(share / (1 - share)) for share in _shares(count))
    return [max(-_FARTHEST_SCALES, min(_FARTHEST_SCALES, each)) for each in deviations]


def _order(key: int, count: int) -> list[int]:
    """Return the numbers below `count`, in an order that the key decides."""
    mixed = (key * 0x9E3779B97F4A7C15 >> 32) % (1 << 32)  # This spreads neighbouring keys far apart.
    turn, which = divmod(mixed, _SHUFFLES)
    shuffled = _shuffles(count)[which]
    turn %= count
    return shuffled[turn:] + shuffled[:turn]


@cache
def _shuffles(count: int) -> list[list[int]]:
    generator = random.Random(_SEED)
    return [generator.sample(range(count), count) for _ in range(_SHUFFLES)]
