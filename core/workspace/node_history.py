"""Reads how nodes have done over many days, for `history` and the History screen."""

from collections.abc import Collection, Mapping, Sequence
from datetime import date, timedelta
from typing import NamedTuple

from dawnline.core.baselines.live.node_ancestors import nodes_in_scope
from dawnline.core.common.names import choose
from dawnline.core.common.time_zones import day_of
from dawnline.core.model.day_of_runs import DayOfRuns
from dawnline.core.model.states import FINISHED, State
from dawnline.core.store import attempts, instances, node_days, retention
from dawnline.core.store.catalog import Version, read_versions
from dawnline.core.store.node_days import StateCount
from dawnline.core.store.snapshot import Snapshot
from dawnline.core.workspace.state import ProjectState
from dawnline.core.workspace.views import InstanceView, view_of

__all__ = ["DayRange", "NodeHistory", "NodeRecord", "PastInstance", "StateCount", "Version"]


class DayRange(NamedTuple):
    """Names the days from `first` to `last`, both included."""

    first: date
    last: date

    @property
    def days(self) -> list[date]:
        return [self.first + timedelta(offset) for offset in range((self.last - self.first).days + 1)]


class PastInstance(NamedTuple):
    """Holds an instance with the facts of its last attempt."""

    instance: InstanceView
    seconds: float | None  # None if it has not finished, or had no attempt
    version: int | None  # the deploy that its last attempt ran; None if it had none, or was imported
    is_successful_run: bool  # False if it was skipped, or a person marked it as succeeded


class NodeRecord(NamedTuple):
    """Holds one node's instances of some days, oldest first."""

    node: str
    days: DayRange
    instances: list[PastInstance]
    purged_days: list[date]  # the days on which it has no instance, and retention has deleted some


class NodeHistory:
    """Answers questions about many days at once."""

    def __init__(self, state: ProjectState) -> None:
        self._state = state

    def of_node(self, name: str, days: int) -> NodeRecord:
        """Return the node's last days, which end with today in its own time zone."""
        with self._state.snapshot() as snapshot:
            entry = snapshot.catalog.find(name)
            today = day_of(snapshot.now, entry.timezone)
            period = DayRange(today - timedelta(days - 1), today)
            found = _past_instances(
                snapshot, node_days.keys_within(snapshot.connection, [entry.number], *period)
            )
            purged_days = retention.purged_days(snapshot.connection, *period)
        stored_days = {each.instance.day for each in found}
        return NodeRecord(entry.name, period, found, [day for day in purged_days if day not in stored_days])

    def instances(
        self, nodes: Collection[str], days: DayRange, limit: int | None = None
    ) -> list[PastInstance] | None:
        """Return the nodes' instances in order of time, or None if there are more than `limit`."""
        with self._state.snapshot() as snapshot:
            numbers = list(_numbers(snapshot, nodes))
            keys = node_days.keys_within(snapshot.connection, numbers, *days, limit and limit + 1)
            return None if limit and len(keys) > limit else _past_instances(snapshot, keys)

    def states(self, nodes: Collection[str], days: DayRange) -> dict[str, Mapping[date, list[StateCount]]]:
        with self._state.snapshot() as snapshot:
            names = _numbers(snapshot, nodes)
            found = node_days.states_by_day(snapshot.connection, list(names), *days)
        return {name: found[number] for number, name in names.items()}

    def runs(self, nodes: Collection[str], days: DayRange) -> dict[str, Sequence[DayOfRuns]]:
        with self._state.snapshot() as snapshot:
            names = _numbers(snapshot, nodes)
            found = node_days.runs_by_day(snapshot.connection, list(names), *days)
        return {name: found.get(number, ()) for number, name in names.items()}

    def state_samples(self, days: DayRange) -> list[InstanceView]:
        """Return one instance of each node for each state that it has on these days, for a filter."""
        with self._state.snapshot() as snapshot:
            keys = node_days.one_key_per_state(snapshot.connection, *days)
            samples = instances.by_keys(snapshot.connection, keys).values()
        return [view_of(each, snapshot.catalog) for each in samples]

    def node_names(self) -> list[str]:
        """Return the live nodes, in the order in which they were first deployed."""
        with self._state.snapshot() as snapshot:
            return list(snapshot.catalog.numbers)

    def nodes_of_baseline(self, name: str) -> set[str]:
        with self._state.snapshot() as snapshot:
            catalog = snapshot.catalog
        baseline = catalog.settings.baselines[choose("baseline", catalog.settings.baselines, name)]
        return nodes_in_scope(catalog, baseline)

    def versions(self) -> list[Version]:
        with self._state.snapshot() as snapshot:
            return read_versions(snapshot.connection)

    def purged_days(self, days: DayRange) -> list[date]:
        with self._state.snapshot() as snapshot:
            return retention.purged_days(snapshot.connection, *days)


def _numbers(snapshot: Snapshot, names: Collection[str]) -> dict[int, str]:
    """Return the names by their numbers. A node that a deploy has just removed is left out."""
    numbers = snapshot.catalog.numbers
    return {numbers[name]: name for name in names if name in numbers}


def _past_instances(snapshot: Snapshot, keys: Collection[int]) -> list[PastInstance]:
    attempts_by_key = attempts.of_instances(snapshot.connection, keys)
    found = []
    for key, instance in instances.by_keys(snapshot.connection, keys).items():
        view = view_of(instance, snapshot.catalog)
        if key not in attempts_by_key:
            found.append(PastInstance(view, None, None, is_successful_run=False))
            continue
        last = attempts_by_key[key][-1]
        seconds = None
        if instance.state in FINISHED and last.finished is not None:
            seconds = max(0, last.finished - last.started)
        has_succeeded = instance.state is State.SUCCEEDED and last.state is State.SUCCEEDED
        version = None if view.imported else last.version
        found.append(PastInstance(view, seconds, version, has_succeeded))
    return found
