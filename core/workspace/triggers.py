"""Previews triggers, makes their runs, and waits for those runs."""

from dataclasses import dataclass
from functools import partial

from dawnline.core.common.env_references import for_display
from dawnline.core.common.errors import RefusedError
from dawnline.core.engine.triggers import check_trigger, plan_run, run_with_same_key
from dawnline.core.model.instance_keys import run_of
from dawnline.core.model.requests import Trigger
from dawnline.core.model.states import ACTIVE, State
from dawnline.core.scheduling.parameters import parameter_values
from dawnline.core.store import instances, requests
from dawnline.core.store.catalog import Catalog
from dawnline.core.store.lease import Health
from dawnline.core.workspace.requests import submit_request
from dawnline.core.workspace.runs import ProgressCallback, RunResult, follow, result_if_ended
from dawnline.core.workspace.state import ProjectState
from dawnline.core.workspace.views import InstanceView, view_of


class DeletedRunError(RefusedError):
    """Reports that a run is so old that its instances are no longer stored."""

    def __init__(self, run: int) -> None:
        super().__init__(f"retention has deleted instances of run {run}, so its outcome is unknown")


@dataclass(frozen=True, slots=True)
class TriggerParameter:
    """Describes a parameter that a trigger can set."""

    name: str
    expression: str  # as the node declares it
    default: str  # its value now, for display only: `${env:NAME}` and `${result:...}` stay as written


@dataclass(frozen=True, slots=True)
class TriggeredNode:
    """Describes an instance that a trigger would make."""

    name: str
    is_paused: bool  # Its instance would be frozen.
    waits_for: list[str]  # the ids of its parents outside the run that have not succeeded
    can_full_refresh: bool


@dataclass(frozen=True, slots=True)
class TriggerPreview:
    """Says what a trigger would do."""

    nodes: list[TriggeredNode]  # the named node first; empty if `first_run` is set
    left_out: dict[str, str]  # descendants that get no instance, and why
    first_run: int | None = None  # the run that already has this key


@dataclass(frozen=True, slots=True)
class TriggeredRun:
    """Holds the answer to a trigger."""

    run: int
    keys: list[int]  # of its instances, the named node first
    ids: list[str]
    created: bool  # False if an earlier call with the same key has made the run
    request: int  # the number of the request that gave this answer

    @classmethod
    def of(cls, catalog: Catalog, request: int, keys: list[int], *, is_own: bool = True) -> "TriggeredRun":
        """`keys` are those that the request affected. `is_own` says whether this caller sent it."""
        run = run_of(keys[0])
        assert run
        return cls(run, keys, [catalog.id_of(key) for key in keys], is_own and run == request, request)

    def as_json(self) -> dict[str, object]:
        return {"run": self.run, "instances": self.ids, "created": self.created}


class Triggers:
    """Makes runs on demand."""

    def __init__(self, state: ProjectState) -> None:
        self._state = state

    def parameters(self, node: str) -> list[TriggerParameter]:
        """Return the node's parameters. Send only those that the user changes, as a default is not data."""
        with self._state.snapshot() as snapshot:
            catalog = snapshot.catalog
            definition = catalog.nodes[catalog.find_live(node).number]
            values = parameter_values(definition, catalog.settings.variables, int(snapshot.now))
        return [
            TriggerParameter(name, text, for_display(values[name]))
            for name, text in definition.params.items()
        ]

    def preview(self, trigger: Trigger) -> TriggerPreview:
        """Return what `start` would do, or raise the error that it would raise."""
        with self._state.snapshot() as snapshot:
            connection = snapshot.connection
            catalog = snapshot.catalog
            entry = catalog.find_live(trigger.node)
            if first_run := run_with_same_key(connection, entry, trigger):
                return TriggerPreview([], {}, first_run)
            check_trigger(catalog, entry, trigger, snapshot.now)
            members, left_out = plan_run(connection, catalog, entry, trigger, snapshot.now)
            parents = instances.by_keys(connection, {key for each in members for key in each.outside_parents})
        succeeded = {key for key, parent in parents.items() if parent.state is State.SUCCEEDED}
        nodes = [
            TriggeredNode(
                member.entry.name,
                member.entry.paused,
                [catalog.id_of(key) for key in member.outside_parents if key not in succeeded],
                member.can_full_refresh,
            )
            for member in members
        ]
        return TriggerPreview(nodes, left_out)

    def start(self, trigger: Trigger, message: str | None = None) -> TriggeredRun:
        """Make the run, and return once it is on disk. `message` goes in the audit trail."""
        with self._state.snapshot() as snapshot:
            entry = snapshot.catalog.find_live(trigger.node)
            if not run_with_same_key(snapshot.connection, entry, trigger):
                check_trigger(snapshot.catalog, entry, trigger, snapshot.now)
        answer = submit_request(self._state, trigger, trigger.subject(entry.name), message)
        with self._state.snapshot() as snapshot:
            return TriggeredRun.of(snapshot.catalog, answer.request, answer.affected)

    def wait(self, run: TriggeredRun, report: ProgressCallback = None) -> RunResult:
        """Wait until nothing more of the run can start. If no engine is alive, run one in this process."""
        result = follow(self._state, run.request, partial(result_if_ended, keys=set(run.keys), report=report))
        if len(result.instances) < len(run.keys):
            raise DeletedRunError(run.run)
        return result

    def status(self, run: int) -> tuple[State, list[InstanceView]]:
        """Return the state of a run as a whole, and its instances.

        A run with a failure counts as failed only when its other branches and its cleanups have ended.
        """
        with self._state.snapshot() as snapshot:
            keys = requests.affected_by(snapshot.connection, run)
            stored = instances.by_keys(snapshot.connection, keys)
            if len(stored) < len(keys):
                raise DeletedRunError(run)
            views = [view_of(stored[key], snapshot.catalog) for key in keys]
            states = {view.state for view in views}
            if states == {State.SUCCEEDED}:
                return State.SUCCEEDED, views
            if not states.isdisjoint(ACTIVE):
                return State.RUNNING, views
            worst = next(
                (state for state in (State.LOST, State.FAILED, State.KILLED) if state in states), None
            )
            if worst and result_if_ended(snapshot, set(keys), None):
                return worst, views
            return State.WAITING, views

    def lacks_engine(self) -> bool:
        """Return whether a new run has to wait until somebody starts an engine."""
        with self._state.snapshot() as snapshot:
            return snapshot.engine.health is not Health.LIVE
