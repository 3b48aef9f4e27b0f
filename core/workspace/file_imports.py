"""Turns another scheduler's definitions into project files. It touches no state."""

import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from dawnline.core.project.importers.crontab.conversion import STANDARD_INPUT, propose_crontab
from dawnline.core.project.importers.existing import read_existing
from dawnline.core.project.importers.flowspec.conversion import propose_flowspec
from dawnline.core.project.importers.proposal import Proposal
from dawnline.core.project.importers.source_text import source_text
from dawnline.core.project.importers.writing import write_proposal
from dawnline.core.project.importers.zones import read_zone
from dawnline.core.project.wall_clock import day_of


@dataclass(frozen=True, slots=True)
class Written:
    nodes: list[str]
    warnings: list[str]
    files: list[str]


def import_flowspec(root: Path, paths: Sequence[Path]) -> Written:
    return _write(propose_flowspec(read_existing(root), paths, day_of(time.time(), "UTC")))


def import_crontab(root: Path, path: Path, *, is_system: bool | None, timezone: str | None) -> Written:
    """The path - is standard input."""
    zone = read_zone(timezone) if timezone else None
    name, read = (STANDARD_INPUT, sys.stdin.buffer.read) if str(path) == "-" else (str(path), path.read_bytes)
    text = source_text(name, read)
    return _write(propose_crontab(read_existing(root), name, text, is_system, zone))


def _write(proposal: Proposal) -> Written:
    files = write_proposal(proposal)
    nodes = [node.name for workflow in proposal.workflows for node in workflow.nodes]
    return Written(nodes, proposal.all_warnings(), files)
