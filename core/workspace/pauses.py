"""Lists, previews and applies the pauses of connections, pools, workflows, nodes and the whole project."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from math import inf

from dawnline.core.common.command_hints import with_environment
from dawnline.core.common.pause_times import parse_until
from dawnline.core.common.time_zones import time_label
from dawnline.core.engine.pauses import check_pause_request, covered_nodes
from dawnline.core.model.pauses import Pause, PauseScope, PauseTarget
from dawnline.core.model.requests import BeginPause, EndPause
from dawnline.core.model.states import ACTIVE, PENDING
from dawnline.core.scheduling.pauses import known_names, names_used
from dawnline.core.store import instances, pauses
from dawnline.core.store.catalog import Catalog
from dawnline.core.store.snapshot import Snapshot
from dawnline.core.workspace.requests import RequestAnswer, submit_request
from dawnline.core.workspace.state import ProjectState
from dawnline.core.workspace.views import InstanceView, view_of

_WEEK_AND_AN_HOUR = 7 * 86400 + 3600  # A week is an hour longer when the clocks go back.
_USES_UNKNOWN = (
    "An earlier release deployed the live version, and did not record `uses`. A node that names this"
    " connection only in `uses` is not held until you run `dawnline deploy`."
)


@dataclass(frozen=True, slots=True)
class PausePreview:
    """Says what a pause or a resume would do."""

    request: BeginPause | EndPause  # Its target is spelt as in the project.
    subject: str  # describes the request in the audit trail
    present: Pause | None  # the pause that this ends or replaces
    nodes: list[str]  # the nodes that the pause holds
    waiting: list[InstanceView]  # their instances that have not started, and are due now or before `until`
    running: list[InstanceView]  # their tasks that are running, which go on
    polling: list[InstanceView]  # their running checks, which make no probe during the pause
    others: list[Pause]  # the other pauses and windows that hold some of these nodes now
    warnings: list[str]


@dataclass(frozen=True, slots=True)
class PauseChoice:
    """Shows one thing that can be paused or resumed."""

    target: PauseTarget
    nodes: list[str]  # the nodes that a pause of it holds
    pauses: list[Pause]  # its own pause and windows that are in force
    next_windows: list[Pause]  # its windows that begin within the next week


class Pauses:
    """Gives the front ends access to pauses."""

    def __init__(self, state: ProjectState) -> None:
        self._state = state
        self._covered: tuple[Catalog, dict[PauseTarget, list[str]]] | None = None

    def choices(self) -> list[PauseChoice]:
        """Return each connection, pool and workflow, then everything, then any other target of a pause."""
        with self._state.snapshot() as snapshot:
            catalog = snapshot.catalog
            now = snapshot.now
            schedule = pauses.schedule(snapshot.connection, catalog.settings, now)
        active = schedule.active(now)
        coming = [each for each in schedule.windows_between(now, now + _WEEK_AND_AN_HOUR) if each.began > now]
        scopes = PauseScope.CONNECTION, PauseScope.POOL, PauseScope.WORKFLOW
        targets = [
            PauseTarget(scope, name) for scope in scopes for name in known_names(catalog.project, scope)
        ]
        targets += [PauseTarget(PauseScope.ALL), *(pause.target for pause in active)]
        return [
            PauseChoice(
                target,
                self._nodes_of(catalog, target),
                [pause for pause in active if pause.target == target],
                [window for window in coming if window.target == target],
            )
            for target in dict.fromkeys(targets)
        ]

    def held_nodes(self, active: Iterable[Pause]) -> dict[str, Pause]:
        """Return each node that one of these pauses holds, with the pause that holds it longest."""
        with self._state.snapshot() as snapshot:
            catalog = snapshot.catalog
        held: dict[str, Pause] = {}
        for pause in sorted(active, key=lambda pause: pause.until or inf):
            held.update(dict.fromkeys(self._nodes_of(catalog, pause.target), pause))
        return held

    def _nodes_of(self, catalog: Catalog, target: PauseTarget) -> list[str]:
        """Return the nodes that a pause of `target` holds. The answers are kept until the catalog changes."""
        covered = self._covered
        if covered is None or covered[0] is not catalog:
            covered = self._covered = catalog, _nodes_of_pools_and_workflows(catalog)
        by_target = covered[1]
        if target not in by_target:
            by_target[target] = list(covered_nodes(catalog, target).values())
        return by_target[target]

    def parse_until(self, text: str) -> float:
        """Parse the end of a pause in the project's time zone. Raises UsageError if it is bad or past."""
        with self._state.snapshot() as snapshot:
            return parse_until(text, snapshot.now, snapshot.catalog.settings.timezone)

    def preview(self, request: BeginPause | EndPause) -> PausePreview:
        """Raises UsageError for an unknown name, and RefusedError if the request would change nothing."""
        with self._state.snapshot() as snapshot:
            preview = _preview(snapshot, request)
            if not (isinstance(request, BeginPause) and snapshot.catalog.settings.baselines):
                return preview
            # The forecast is slow to import, and most commands do not need it.
            from dawnline.core.baselines.live.forecaster import Forecaster
            from dawnline.core.workspace.pause_warnings import warnings_for_new_pause

            pause = Pause(preview.request.target, snapshot.now, request.until)
            late = warnings_for_new_pause(Forecaster(self._state), snapshot, pause)
            return replace(preview, warnings=[*preview.warnings, *late])

    def apply(self, preview: PausePreview, message: str | None = None) -> RequestAnswer:
        """Apply the request and wait. Once a pause has returned, nothing that it holds starts."""
        return submit_request(self._state, preview.request, preview.subject, message)


def _nodes_of_pools_and_workflows(catalog: Catalog) -> dict[PauseTarget, list[str]]:
    """Group the nodes in one pass, because a project can have hundreds of workflows."""
    by_target: dict[PauseTarget, list[str]] = {}
    for node in catalog.project.nodes.values():
        for scope in (PauseScope.POOL, PauseScope.WORKFLOW) if node.task else ():
            for name in names_used(node, scope):
                by_target.setdefault(PauseTarget(scope, name), []).append(node.name)
    return by_target


def _preview(snapshot: Snapshot, request: BeginPause | EndPause) -> PausePreview:
    catalog = snapshot.catalog
    settings = catalog.settings
    now = snapshot.now
    target, present = check_pause_request(snapshot.connection, catalog, request, now)
    nodes = covered_nodes(catalog, target)
    until = request.until if isinstance(request, BeginPause) else None
    found = instances.matching(snapshot.connection, states=PENDING | ACTIVE, triggered=True, items=True)
    found = [each for each in found if each.node_number in nodes and not each.dry_run]
    waiting = [each for each in found if each.state in PENDING and each.due <= (until or now)]
    active = [each for each in found if each.state in ACTIVE and not each.is_running_loop]
    schedule = pauses.schedule(snapshot.connection, settings, now)
    others = [
        pause
        for pause in schedule.active(now)
        if pause != present and any(schedule.covers(pause.target, catalog.nodes[each]) for each in nodes)
    ]
    warnings = []
    if isinstance(request, BeginPause) and not nodes:
        warnings.append(f"No node with a task matches {target}, so this pause holds nothing at present.")
    if (
        isinstance(request, BeginPause)
        and target.scope is PauseScope.CONNECTION
        and not settings.records_uses
    ):
        warnings.append(with_environment(_USES_UNKNOWN))
    return PausePreview(
        request=replace(request, target=target),
        subject=f"{target} until {time_label(int(until), settings.timezone)}" if until else str(target),
        present=present,
        nodes=list(nodes.values()),
        waiting=[view_of(each, catalog) for each in waiting],
        running=[view_of(each, catalog) for each in active if not catalog.nodes[each.node_number].polling],
        polling=[view_of(each, catalog) for each in active if catalog.nodes[each.node_number].polling],
        others=others,
        warnings=warnings,
    )
