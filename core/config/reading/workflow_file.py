"""Reading a workflow file into drafts: nodes as written, with the workflow's defaults applied."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from dawnline.core.config.keys.workflow import TASK_KEYS, NodeSection, WorkflowFile
from dawnline.core.config.mistakes import Mistakes, Place
from dawnline.core.config.reading.sections import read_section
from dawnline.core.config.typo_hints import colon_hint
from dawnline.core.config.yaml_size import excess_of_copies
from dawnline.core.config.yaml_tree import YamlBlank, YamlMapping, read_yaml

_NOT_IN_NAMES = re.compile(r"[\s\u200b\ufeff@/=:]")
_WHOLE_TASKS = {"file", "text", "path", "table", "topic", "sql"}
_NODE_KEYS = NodeSection.keys()


@dataclass(frozen=True, slots=True)
class NodeDraft:
    name: str
    workflow: str
    place: Place
    section: NodeSection
    written: YamlMapping  # for the lines of its keys


def read_workflow(root: Path, file: str, report: Mistakes) -> Iterator[NodeDraft]:
    written = read_yaml(root, file, report)
    if written is None:
        return
    # Nodes are read one by one, so that a faulty one takes no others with it.
    nodes = written.pop("nodes") if isinstance(written.get("nodes"), YamlMapping) else YamlMapping(file, 1)
    defaults = (
        written.pop("defaults") if isinstance(written.get("defaults"), YamlMapping) else YamlMapping(file, 1)
    )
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
        if not isinstance(own, YamlMapping | YamlBlank):
            cause = f"the node {name!r} needs keys, such as 'shell: ...', or nothing to be virtual"
            hint = "; if it is a key of the node above, indent it further" if name in _NODE_KEYS else ""
            report.add(place, cause + (hint or colon_hint(own)))
        keys = _with_defaults(
            own if isinstance(own, YamlMapping) else YamlMapping(file, place.line), defaults
        )
        keys.line = place.line
        section = read_section(NodeSection, keys, report) or NodeSection.model_validate({})
        yield NodeDraft(name, workflow, place, section, keys)


def _check_name(name: str, place: Place, report: Mistakes) -> None:
    if not name or _NOT_IN_NAMES.search(name) or any(unicodedata.category(sign) == "Cc" for sign in name):
        report.add(place, f"{name!r} cannot name a node: a name has no whitespace and none of @ / = :")


def _with_defaults(own: YamlMapping, defaults: YamlMapping) -> YamlMapping:
    merged = own.over(defaults)
    for key, default in defaults.items():
        if isinstance(default, YamlMapping) and isinstance(own.get(key), YamlMapping) and key != "after":
            merged[key] = own[key].over(default)
        elif key in TASK_KEYS and key not in own:
            # `sql: {connection: ...}` completes the SQL nodes and leaves the others as they are.
            is_partial = isinstance(default, YamlMapping) and (
                key == "compare" or not _WHOLE_TASKS & default.keys()
            )
            if is_partial or any(task in own for task in TASK_KEYS):
                del merged[key]
    return merged
