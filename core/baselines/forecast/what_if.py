"""Parses and applies what-ifs for a forecast: `NODE=45m`, `NODE=skip` and `pool:NAME=16`."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from dawnline.core.baselines.forecast.forecast_input import ForecastInput
from dawnline.core.common.durations import parse_duration
from dawnline.core.common.errors import UsageError
from dawnline.core.common.names import choose, find_node
from dawnline.core.model.states import ACTIVE, SkipReason, State


@dataclass(frozen=True, slots=True)
class WhatIf:
    """Holds the changes that a forecast should assume."""

    durations: dict[int, float]  # seconds, by node number
    skipped: set[int]  # node numbers
    pools: dict[str, int]  # slots, by pool name

    def apply_to(self, forecast_input: ForecastInput, keys: Iterable[int]) -> None:
        """Change the input. A skipped instance succeeds once its parents have, whatever its state now."""
        forecast_input.pools = {**forecast_input.pools, **self.pools}
        if not self.skipped:
            return
        for key in keys:
            instance = forecast_input.instance_or_missing(key)
            if instance.node_number in self.skipped and instance.state is not State.SUCCEEDED:
                skipped = replace(instance, hold=None, stop=None, due=forecast_input.now)
                forecast_input.instances[key] = skipped
                if instance.state in ACTIVE:
                    skipped.close(State.SUCCEEDED, forecast_input.now)
                else:
                    skipped.reopen(instance.cause)
                    skipped.dry_run = SkipReason.CALENDAR


def parse_what_if(texts: Iterable[str], numbers: Mapping[str, int], pools: Iterable[str]) -> WhatIf:
    what_if = WhatIf({}, set(), {})
    for text in texts:
        name, equals, value = (part.strip() for part in text.partition("="))
        if not (name and equals and value):
            raise UsageError(f"{text!r} is not a what-if; write NODE=45m, NODE=skip or pool:NAME=16")
        if name.lower().startswith("pool:"):
            if not (value.isdecimal() and len(value) < 9 and int(value) > 0):
                raise UsageError(f"{text!r}: the number of slots must be a whole number, at least 1")
            what_if.pools[choose("pool", pools, name[len("pool:") :])] = int(value)
        elif value.lower() == "skip":
            what_if.skipped.add(numbers[find_node(numbers, name)])
        else:
            what_if.durations[numbers[find_node(numbers, name)]] = parse_duration(value)
    return what_if
