"""Defines the actions that can be advised, and what each one changes in the input of a forecast."""

from dataclasses import replace
from enum import StrEnum
from typing import NamedTuple

from dawnline.core.baselines.forecast.forecast_input import ForecastInput
from dawnline.core.model.instance import Instance
from dawnline.core.model.pauses import Pause
from dawnline.core.model.states import AttemptCause, FreezeReason
from dawnline.core.scheduling.pauses import PauseSchedule


class AdviceKind(StrEnum):
    """Names the sorts of action that can be advised."""

    RERUN = "rerun"  # run an instance again that is failed, killed or lost
    UNFREEZE = "unfreeze"
    RESUME = "resume"  # end a pause that has no end of its own
    RESTART = "restart"  # kill a hung task, and run it again
    ADD_SLOTS = "add_slots"
    HOLD = "hold"  # freeze work that no baseline needs, so that it takes no slot or database file
    START_EARLIER = "start_earlier"

    @property
    def unblocks(self) -> bool:
        """Return whether the promise cannot finish without this action, or another repair."""
        return self in (AdviceKind.RERUN, AdviceKind.UNFREEZE, AdviceKind.RESUME)


class AdvisedAction(NamedTuple):
    """Describes one thing to do, to some instances, a pool or a pause."""

    kind: AdviceKind
    keys: tuple[int, ...] = ()  # the instances, the most important first
    pool: str = ""
    slots: int = 0  # the pool's new size
    pause: Pause | None = None

    def applied_to(self, forecast_input: ForecastInput, at: float) -> ForecastInput:
        """Return a copy of the input, in which the action takes effect at the time `at`."""
        if self.kind is AdviceKind.ADD_SLOTS:
            return replace(forecast_input, pools={**forecast_input.pools, self.pool: self.slots})
        if self.kind is AdviceKind.RESUME:
            schedule = forecast_input.pauses
            pauses = [replace(each, until=at) if each == self.pause else each for each in schedule.pauses]
            return replace(forecast_input, pauses=PauseSchedule(schedule.settings, pauses))
        known = forecast_input.instances
        changed = {key: self._changed(known[key], at) for key in self.keys if key in known}
        flow = forecast_input.flow
        if item_keys := set(self.keys) - changed.keys():
            items = {
                loop: [self._changed(item, at) if item.key in item_keys else item for item in of_loop]
                for loop, of_loop in flow.items.items()
            }
            flow = replace(flow, items=items)
        return replace(forecast_input, instances=known | changed, flow=flow)

    def _changed(self, original: Instance, at: float) -> Instance:
        instance = original.copy()
        if self.kind is AdviceKind.HOLD:
            instance.hold = FreezeReason.FREEZE
        elif self.kind is AdviceKind.START_EARLIER:
            instance.due = at
        else:
            instance.reopen(AttemptCause.RERUN)
            instance.hold = None
            instance.stop = None
            instance.due = max(at, min(instance.due, instance.scheduled))
        return instance
