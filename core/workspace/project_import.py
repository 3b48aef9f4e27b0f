"""Turns another scheduler's definitions into project files. It does not use the state."""

import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from dawnline.core.common.time_zones import day_of
from dawnline.core.importers.crontab.conversion import STANDARD_INPUT, propose_crontab
from dawnline.core.importers.existing_project import read_existing
from dawnline.core.importers.flowspec.conversion import propose_flowspec
from dawnline.core.importers.proposal import Proposal
from dawnline.core.importers.source_text import source_text
from dawnline.core.importers.writing import write_proposal
from dawnline.core.importers.zones import read_zone


@dataclass(frozen=True, slots=True)
class ProjectImportResult:
    """Lists the nodes and files that an import has written, with its warnings."""

    nodes: list[str]
    warnings: list[str]
    files: list[str]


def import_flowspec(root: Path, paths: Sequence[Path]) -> ProjectImportResult:
    return _write(propose_flowspec(read_existing(root), paths, day_of(time.time(), "UTC")))


def import_crontab(
    root: Path, path: Path, *, is_system: bool | None, timezone: str | None
) -> ProjectImportResult:
    """Import a crontab. The path `-` means standard input."""
    zone = read_zone(timezone) if timezone else None
    if str(path) == "-":
        name = STANDARD_INPUT
        text = source_text(name, sys.stdin.buffer.read)
    else:
        name = str(path)
        text = source_text(name, path.read_bytes)
    return _write(propose_crontab(read_existing(root), name, text, is_system, zone))


def _write(proposal: Proposal) -> ProjectImportResult:
    files = write_proposal(proposal)
    nodes = [node.name for workflow in proposal.workflows for node in workflow.nodes]
    return ProjectImportResult(nodes, proposal.all_warnings(), files)
