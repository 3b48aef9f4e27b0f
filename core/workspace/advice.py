"""Puts advice into words, and gives the request or the command that carries it out."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf
from shlex import join

from dawnline.core.baselines.forecast.advice.actions import AdviceKind, AdvisedAction
from dawnline.core.baselines.forecast.advice.candidates import Candidates
from dawnline.core.baselines.forecast.advice.trials import Advice, advise
from dawnline.core.baselines.forecast.assessment import Assessment, BaselineForecast, BaselineStatus
from dawnline.core.baselines.live.baseline_view import BaselineView
from dawnline.core.common.command_hints import with_environment
from dawnline.core.common.time_zones import local_time
from dawnline.core.common.wording import count, first_names
from dawnline.core.model.ids import item_id
from dawnline.core.model.requests import EndPause, Operation, OperationType, Run, Selection
from dawnline.core.model.states import State
from dawnline.core.store.catalog import Catalog
from dawnline.core.workspace.views import InstanceView, view_of

__all__ = ["AdviceKind", "AdviceView", "advice_for", "is_in_trouble"]

_VERBS = {
    AdviceKind.RERUN: OperationType.RERUN,
    AdviceKind.RESTART: OperationType.RERUN,
    AdviceKind.UNFREEZE: OperationType.UNFREEZE,
    AdviceKind.HOLD: OperationType.FREEZE,
}


@dataclass(frozen=True, slots=True)
class AdviceView:
    """Holds one advice, ready to be shown or carried out."""

    kind: AdviceKind
    target: str  # the id of the first instance, the name of a pool, or what is paused
    instances: Sequence[InstanceView]
    slots: int | None  # the pool's new size
    text: str  # says what to do, as in "Restart clean_orders"
    saves: float
    instead_of: float | None  # For a repair, such as a rerun, `saves` compares doing it now and at this time.
    estimate: float  # if it is carried out now
    chance_late: float | None  # if it is carried out now
    caution: str  # what to know before carrying it out; it may be empty
    request: Operation | Run | EndPause | None  # None if the project's files must be changed instead

    @property
    def command(self) -> str | None:
        """Return the command line that carries it out, if there is one."""
        request = self.request
        if request is None:
            return None
        if isinstance(request, EndPause):
            return request.target.resume_command
        if isinstance(request, Run):
            nodes = [word for name in request.selection.nodes for word in ("--node", name)]
            return join(["dawnline", "run", "--day", str(request.day), "--now", *nodes])
        ids = [each.id for each in self.instances]
        options = ["--restart"] if request.restart else []
        if any(each.startswith("-") for each in ids):  # Without `--`, such an id would be read as an option.
            options.append("--")
        return join(["dawnline", request.verb, *options, *ids])

    @property
    def file_change(self) -> str | None:
        """Say what to change in the project's files, if no request can carry it out."""
        if self.slots is None:
            return None
        return f"Set `{self.target}: {self.slots}` under `pools` in dawnline.yaml, and deploy."


def is_in_trouble(view: BaselineView) -> bool:
    """Return whether an unfinished promise is not safe, or is safe but too likely to be late."""
    is_calm = view.status in (BaselineStatus.SAFE, BaselineStatus.EMPTY) and not view.is_uncertain
    return not (view.finished or is_calm)


def advice_for(
    assessment: Assessment, forecast: BaselineForecast, view: BaselineView, catalog: Catalog
) -> list[AdviceView]:
    live = {number for number, entry in catalog.entries.items() if entry.live}
    paused = {number for number in live if catalog.entries[number].paused}
    candidates = Candidates(assessment, forecast, live, paused)
    found = advise(assessment, forecast, candidates, is_in_trouble=is_in_trouble(view))
    return [_view_of(advice, assessment, view, catalog) for advice in found]


def _view_of(advice: Advice, assessment: Assessment, view: BaselineView, catalog: Catalog) -> AdviceView:
    action = advice.action
    instances = [view_of(assessment.forecast_input.instance_or_missing(key), catalog) for key in action.keys]
    cautions = (
        _caution(action, instances, assessment, catalog),
        _pause_caution(action, assessment),
        _assumed_repairs(action, view),
    )
    target = instances[0].id if instances else action.pool
    return AdviceView(
        kind=action.kind,
        target=str(action.pause.target) if action.pause else target,
        instances=instances,
        slots=action.slots or None,
        text=_text(action, instances, catalog),
        saves=advice.saves,
        instead_of=advice.instead_of,
        estimate=advice.odds.finish_range.p50,
        chance_late=None if view.unknown else advice.odds.chance_after(view.committed),
        caution=" ".join(filter(None, cautions)),
        request=_request(action, instances),
    )


def _request(action: AdvisedAction, instances: list[InstanceView]) -> Operation | Run | EndPause | None:
    if action.pause:
        return EndPause(action.pause.target)
    if action.kind is AdviceKind.ADD_SLOTS:
        return None
    if action.kind is AdviceKind.START_EARLIER:
        return Run(instances[0].day, Selection(tuple(each.node for each in instances)), early=True)
    is_restart = action.kind is AdviceKind.RESTART
    return Operation(_VERBS[action.kind], action.keys, lenient=len(action.keys) > 1, restart=is_restart)


def _text(action: AdvisedAction, instances: list[InstanceView], catalog: Catalog) -> str:
    if action.pause:
        return f"Resume {action.pause.target}"
    if action.kind is AdviceKind.ADD_SLOTS:
        extra = action.slots - catalog.settings.pools.get(action.pool, 1)
        return f"Add {count(extra, 'slot')} to pool {action.pool}"
    names = first_names([_short_name(each) for each in instances], most=1)
    if action.kind is AdviceKind.START_EARLIER:
        return f"Start {names} early"
    return f"{action.kind.capitalize()} {names}"


def _short_name(instance: InstanceView) -> str:
    return instance.node if instance.item is None else item_id(instance.node, instance.item)


def _caution(
    action: AdvisedAction, instances: list[InstanceView], assessment: Assessment, catalog: Catalog
) -> str:
    match action.kind:
        case AdviceKind.RERUN:
            return " ".join(_rerun_cautions(instances, assessment, catalog))
        case AdviceKind.UNFREEZE:
            return with_environment(
                "Somebody froze or paused this work. `dawnline audit` shows who, and why."
            )
        case AdviceKind.RESUME:
            assert action.pause
            reason = f" ({action.pause.message})" if action.pause.message else ""
            return f"{action.pause.user} paused it{reason}. Resume it only if the reason is gone."
        case AdviceKind.RESTART:
            return "The work done so far is lost. This saves time only if the task has hung."
        case AdviceKind.HOLD:
            return "Held work, and all that waits for it, stays frozen until you unfreeze it."
        case AdviceKind.ADD_SLOTS:
            return f"This assumes that {action.slots} tasks can run at once, each as quickly as usual."
        case AdviceKind.START_EARLIER:
            first = instances[0]
            time = f"{local_time(first.scheduled, first.zone):%H:%M}"
            return f"{first.node} is scheduled for {time}. Before then, its data may be incomplete."


def _pause_caution(action: AdvisedAction, assessment: Assessment) -> str:
    """Say so if the first instance will not start at once, because a pause or a window holds it."""
    if not action.keys or action.kind is AdviceKind.HOLD:
        return ""
    forecast_input = assessment.forecast_input
    schedule = forecast_input.pauses
    node = forecast_input.nodes[forecast_input.instance_or_missing(action.keys[0]).node_number]
    holding = schedule.holding(node, forecast_input.now)
    if not holding:
        return ""
    last = max(holding, key=lambda pause: pause.until or inf)
    return f"{node.name} will wait, as {last.describe(schedule.settings.timezone, forecast_input.now)}."


def _assumed_repairs(action: AdvisedAction, view: BaselineView) -> str:
    """Name what else blocks the promise. The action alone saves nothing until that is fixed."""
    to_fix = [each.short_name for each in view.to_fix if each.key not in action.keys]
    to_resume = [each for each in view.to_resume if not action.pause or each != str(action.pause.target)]
    assumed = [
        f"{first_names(names, most=1)} {'is' if len(names) == 1 else 'are'} {done}"
        for names, done in ((to_fix, "fixed"), (to_resume, "resumed"))
        if names
    ]
    return f"The saving assumes that {' and '.join(assumed)} now too." if assumed else ""


def _rerun_cautions(instances: list[InstanceView], assessment: Assessment, catalog: Catalog) -> list[str]:
    cautions = {}  # Each sort of caution names only the first instance that it applies to.
    for view in reversed(instances):
        instance = assessment.forecast_input.instance_or_missing(view.key)
        timeout = catalog.nodes[instance.node_number].timeout
        is_loop = catalog.nodes[instance.node_number].for_each is not None
        name = _short_name(view)
        if view.state is State.FAILED:
            times = f" after {view.attempts} attempts" if view.attempts > 1 else ""
            cautions["failed"] = f"{name} failed{times}. A rerun helps only if the cause is gone."
        elif view.state is State.LOST:
            cautions["lost"] = f"{name} was lost, so it may have done its work, or may still be running."
        elif view.state in (State.KILLED, State.KILLING):
            cautions["killed"] = f"{name} was stopped: {view.reason or 'killed'}."
        if view.frozen or catalog.entries[instance.node_number].paused:
            cautions["frozen"] = f"{name} will not start until you also unfreeze it."
        if timeout is not None and not is_loop and assessment.durations.of(instance) > timeout:
            cautions["timeout"] = f"{name} usually needs longer than its `timeout`, so raise that first."
    return list(cautions.values())
