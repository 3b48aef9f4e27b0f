"""Works out what a deploy does to the pauses that are in force."""

from collections.abc import Iterable, Iterator, Mapping

from dawnline.core.common.names import fold
from dawnline.core.common.wording import count, first_names
from dawnline.core.model.definitions import Node, Project
from dawnline.core.model.pauses import Pause, PauseScope, PauseTarget
from dawnline.core.scheduling.pauses import PauseSchedule, known_names, names_used


def renamed_targets(
    target: PauseTarget, old: Project, new: Project, renames: Mapping[str, str]
) -> list[PauseTarget]:
    """Return the new names of a paused thing that the new version no longer has.

    For example, the paused connection `crm` is gone, and its nodes now use `sales`, which did not exist
    before. Then `sales` is its new name.
    `renames` has the new name of each renamed node.
    """
    scope = target.scope
    if not _is_gone(target, new):
        return []
    old_names = set(map(fold, known_names(old, scope)))
    used = {name for node in _held_before(target, old, new, renames) for name in names_used(node, scope)}
    return [PauseTarget(scope, name) for name in sorted(used) if fold(name) not in old_names]


def pause_warnings(
    pauses: Iterable[Pause], old: Project, new: Project, renames: Mapping[str, str]
) -> Iterator[str]:
    """Yield a warning for each pause that gets another name, or that stops holding some nodes."""
    schedule = PauseSchedule(new.settings)
    for pause in pauses:
        target = pause.target
        renamed = renamed_targets(target, old, new, renames)
        if renamed:
            yield f"{target} is paused, and its pause goes on for {', '.join(map(str, renamed))}"
        released = [
            node.name
            for node in _held_before(target, old, new, renames)
            if node.task and not any(schedule.covers(each, node) for each in (target, *renamed))
        ]
        if released:
            nodes = f"{count(len(released), 'node')}, which may start at once"
            yield f"the pause of {target} will no longer hold {nodes}: {first_names(released)}"
        if not renamed and _is_gone(target, new) and not _is_gone(target, old):
            yield f"{target} is removed, but stays paused in case it returns: `{target.resume_command}`"


def _is_gone(target: PauseTarget, project: Project) -> bool:
    if target.scope is PauseScope.ALL:
        return False
    return fold(target.name) not in map(fold, known_names(project, target.scope))


def _held_before(target: PauseTarget, old: Project, new: Project, renames: Mapping[str, str]) -> list[Node]:
    """Return the new definitions of the nodes that the pause holds in the old version."""
    schedule = PauseSchedule(old.settings)
    names = (renames.get(name, name) for name, node in old.nodes.items() if schedule.covers(target, node))
    return [new.nodes[name] for name in names if name in new.nodes]
