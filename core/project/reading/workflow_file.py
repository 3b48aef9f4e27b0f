"""Reading a workflow file into drafts: nodes as written, with the workflow's defaults applied."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from dawnline.core.project.keys.workflow import TASK_KEYS, NodeSection, WorkflowFile
from dawnline.core.project.reading.sections import read_section
from dawnline.core.project.report import Place, Report
from dawnline.core.project.slips import colon_hint
from dawnline.core.project.yaml_size import excess_of_copies
from dawnline.core.project.yaml_tree import Blank, Keys, read_yaml

_NOT_IN_NAMES = re.compile(r"[\s\u200b\ufeff@/=:]")
_WHOLE_TASKS = {"file", "text", "path", "table", "topic", "sql"}
_NODE_KEYS = NodeSection.keys()


@dataclass(frozen=True, slots=True)
class Draft:
    name: str
    workflow: str
    place: Place
    section: NodeSection
    written: Keys  # for the lines of its keys


def read_workflow(root: Path, file: str, report: Report) -> Iterator[Draft]:
    written = read_yaml(root, file, report)
    if written is None:
        return
    # Nodes are read one by one, so that a faulty one takes no others with it.
    nodes = written.pop("nodes") if isinstance(written.get("nodes"), Keys) else Keys(file, 1)
    defaults = written.pop("defaults") if isinstance(written.get("defaults"), Keys) else Keys(file, 1)
    if cause := excess_of_copies(defaults, len(nodes)):
        report.stop(
            defaults.place(), f"with its defaults written out in each node, this file would have {cause}"
        )
    header = read_section(WorkflowFile, written, report)
    read_section(NodeSection, defaults, report)
    workflow = (header and header.workflow) or Path(file).stem
    for name, own in nodes.items():
        place = nodes.place(name)
        _check_name(name, place, report)
        if not isinstance(own, Keys | Blank):
            cause = f"the node {name!r} needs keys, such as 'shell: ...', or nothing to be virtual"
            hint = "; if it is a key of the node above, indent it further" if name in _NODE_KEYS else ""
            report.add(place, cause + (hint or colon_hint(own)))
        keys = _with_defaults(own if isinstance(own, Keys) else Keys(file, place.line), defaults)
        keys.line = place.line
        section = read_section(NodeSection, keys, report) or NodeSection.model_validate({})
        yield Draft(name, workflow, place, section, keys)


def _check_name(name: str, place: Place, report: Report) -> None:
    if not name or _NOT_IN_NAMES.search(name) or any(unicodedata.category(sign) == "Cc" for sign in name):
        report.add(place, f"{name!r} cannot name a node: a name has no whitespace and none of @ / = :")


def _with_defaults(own: Keys, defaults: Keys) -> Keys:
    merged = own.over(defaults)
    for key, default in defaults.items():
        if isinstance(default, Keys) and isinstance(own.get(key), Keys) and key != "after":
            merged[key] = own[key].over(default)
        elif key in TASK_KEYS and key not in own:
            # `sql: {connection: ...}` completes the SQL nodes and leaves the others as they are.
            is_partial = isinstance(default, Keys) and (key == "compare" or not _WHOLE_TASKS & default.keys())
            if is_partial or any(task in own for task in TASK_KEYS):
                del merged[key]
    return merged
