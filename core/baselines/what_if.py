"""Suppositions for a forecast: `NODE=45m`, `NODE=skip`, `pool:NAME=16`."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from dawnline.core.baselines.scene import Scene
from dawnline.core.dispatch.states import ACTIVE, DryRun, State
from dawnline.core.errors import UsageError
from dawnline.core.project.durations import parse_duration
from dawnline.core.project.names import choose, find_node


@dataclass(frozen=True, slots=True)
class WhatIf:
    durations: dict[int, float]
    skipped: set[int]
    pools: dict[str, int]

    def apply_to(self, scene: Scene, keys: Iterable[int]) -> None:
        """A skipped instance passes at no cost once its parents have, whatever its state now."""
        scene.pools = {**scene.pools, **self.pools}
        for key in keys if self.skipped else ():
            instance = scene.instance_or_missing(key)
            if instance.node_number in self.skipped and instance.state is not State.SUCCEEDED:
                skipped = scene.instances[key] = replace(instance, hold=None, stop=None, due=scene.now)
                if instance.state in ACTIVE:
                    skipped.close(State.SUCCEEDED, scene.now)
                else:
                    skipped.reopen(instance.cause)
                    skipped.dry_run = DryRun.CALENDAR


def parse_what_if(texts: Iterable[str], numbers: Mapping[str, int], pools: Iterable[str]) -> WhatIf:
    found = WhatIf({}, set(), {})
    for text in texts:
        name, equals, value = (part.strip() for part in text.partition("="))
        if not (name and equals and value):
            raise UsageError(f"{text!r} is no what-if; write NODE=45m, NODE=skip or pool:NAME=16")
        if name.lower().startswith("pool:"):
            if not (value.isdecimal() and len(value) < 9 and int(value) > 0):
                raise UsageError(f"{text!r}: a pool's slots are a whole number from 1")
            found.pools[choose("pool", pools, name[len("pool:") :])] = int(value)
        elif value.lower() == "skip":
            found.skipped.add(numbers[find_node(numbers, name)])
        else:
            found.durations[numbers[find_node(numbers, name)]] = parse_duration(value)
    return found
