"""Brings in what another scheduler has done."""

from dataclasses import dataclass
from pathlib import Path

from dawnline.core.collector import collector_paused
from dawnline.core.dispatch.instance import split_key
from dawnline.core.dispatch.requests import ImportHistory
from dawnline.core.project.history_file import read_history
from dawnline.core.store import attempts
from dawnline.core.workspace.asking import ask
from dawnline.core.workspace.state import ProjectState


@dataclass(frozen=True, slots=True)
class Imported:
    """What the import added. Rows that were there already do not count."""

    instances: int
    attempts: int
    nodes: list[str]
    warnings: list[str]


@collector_paused()
def import_history(state: ProjectState, path: Path, message: str | None = None) -> Imported:
    """All of the file or none of it. Raises ProjectError with every bad row. `message` labels each run."""
    with state.look() as look:
        nodes = look.catalog.project.nodes
    subject = f"history from {path.name.encode(errors='backslashreplace').decode()}"
    answer = ask(state, ImportHistory(read_history(path, nodes, state.clock.now())), subject, message)
    with state.look() as look:
        added = attempts.count_of_request(look.connection, answer.request)
    names = {look.catalog.entries[split_key(key)[0]].name for key in answer.affected}
    return Imported(len(answer.affected), added, sorted(names), answer.text.splitlines()[1:])
