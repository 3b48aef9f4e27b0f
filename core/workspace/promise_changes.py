"""What a deploy would do to the baselines."""

from collections.abc import Callable
from functools import cache, partial

from dawnline.core.baselines.durations import HISTORY
from dawnline.core.baselines.rehearsal import rehearse
from dawnline.core.baselines.standing import Standing, Status
from dawnline.core.dispatch.instance import split_key
from dawnline.core.planning.horizon import DAY
from dawnline.core.planning.ids import day_of, local_time
from dawnline.core.project.changes import Changes
from dawnline.core.project.definitions import Project
from dawnline.core.project.graph import descendants
from dawnline.core.store import history
from dawnline.core.store.snapshot import Snapshot

_TROUBLE = {
    Status.OVERTIME: "would be missed",
    Status.BLOCKED: "would be blocked",
    Status.ALERT: "would pass its alert time",
}


def affected_baselines(old: Project | None, new: Project, changes: Changes) -> list[str]:
    """Those that are redefined, or that depend on a node that changes."""
    touched = {name for name in changes.nodes if name in new.nodes}
    below = touched | descendants(new, touched) if new.settings.baselines else touched
    before, after = old.settings.baselines if old else {}, new.settings.baselines
    return [
        name
        for name in {**before, **after}
        if before.get(name) != after.get(name) or not below.isdisjoint(after[name].nodes)
    ]


def broken_promises(look: Snapshot | None, new: Project, now: float) -> list[str]:
    """Going by tomorrow, or each baseline's next day, forecast from the plan with today's durations."""
    if not new.settings.baselines:
        return []
    tomorrow, runs, paused = day_of(now, new.settings.timezone) + DAY, {}, set()
    as_before: Callable[[], dict[str, Standing]] = dict
    if look and look.catalog.version:
        catalog = look.catalog
        stored = history.recent_runs(look.connection, catalog.entries, now, HISTORY)
        runs = {catalog.entries[number].name: its for number, its in stored.items()}
        paused = {name for name, number in catalog.numbers.items() if catalog.entries[number].paused}
        as_before = cache(partial(rehearse, catalog.project, tomorrow, runs, paused))
        entries = catalog.entries_in(new)
        runs = {name: stored[entry.number] for name, entry in entries.items() if entry.number in stored}
        paused = {
            name
            for name, entry in entries.items()
            if entry.live and entry.paused and not catalog.nodes[entry.number].paused
        }
    paused |= {name for name, node in new.nodes.items() if node.paused}
    return [
        _warning(name, standing, as_before().get(name), new)
        for name, standing in rehearse(new, tomorrow, runs, paused).items()
        if standing.status in _TROUBLE
    ]


def _warning(name: str, standing: Standing, before: Standing | None, project: Project) -> str:
    def clock(instant: float | None) -> str:
        return f"{local_time(instant or 0, project.settings.timezone):%H:%M}"

    promise = standing.promise
    facts = f"estimate {clock(standing.estimate)}, committed {clock(promise.committed)}"
    if before:
        facts += f"; without this deploy {before.status}, {clock(before.estimate)}"
    trouble = _TROUBLE[standing.status]
    if standing.hazards:
        hazard = standing.hazards[0]
        node = list(project.nodes)[split_key(hazard.key)[0]]  # a rehearsal numbers the nodes in order
        facts += f"; {node} {hazard.text}"
    elif standing.status is Status.BLOCKED:
        trouble += " by a missing or paused node"
    return f"baseline {name} {trouble} on {promise.day} ({standing.status}): {facts}"
