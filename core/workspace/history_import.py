"""Imports the past runs of another scheduler."""

from dataclasses import dataclass
from pathlib import Path

from dawnline.core.common.garbage_collection import collector_paused
from dawnline.core.importers.history.csv_file import read_history
from dawnline.core.model.instance_keys import node_number_of
from dawnline.core.model.requests import ImportHistory
from dawnline.core.store import attempts
from dawnline.core.workspace.requests import submit_request
from dawnline.core.workspace.state import ProjectState


@dataclass(frozen=True, slots=True)
class HistoryImportResult:
    """Counts what an import added. Rows that were already stored do not count."""

    instances: int
    attempts: int
    nodes: list[str]
    warnings: list[str]


@collector_paused()
def import_history(state: ProjectState, path: Path, message: str | None = None) -> HistoryImportResult:
    """Import the whole file or nothing. `message` is stored with each run.

    Raises ProjectError with every bad row.
    """
    with state.snapshot() as snapshot:
        nodes = snapshot.catalog.project.nodes
    subject = f"history from {path.name.encode(errors='backslashreplace').decode()}"
    request = ImportHistory(read_history(path, nodes, state.clock.now()))
    answer = submit_request(state, request, subject, message)
    with state.snapshot() as snapshot:
        added = attempts.count_of_request(snapshot.connection, answer.request)
    names = {snapshot.catalog.entries[node_number_of(key)].name for key in answer.affected}
    warnings = answer.text.splitlines()[1:]  # the first line is a summary
    return HistoryImportResult(len(answer.affected), added, sorted(names), warnings)
