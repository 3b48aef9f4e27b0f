"""Reads a workflow file into drafts. A draft is a node as it is written, with the defaults applied."""

import re
import unicodedata
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from dawnline.core.common.errors import RefusedError
from dawnline.core.common.mistakes import Mistakes, Place
from dawnline.core.common.typo_hints import colon_hint
from dawnline.core.common.yaml_size import excess_of_copies
from dawnline.core.common.yaml_tree import YamlBlank, YamlMapping, read_yaml
from dawnline.core.config.keys.workflow import NodeSection, WorkflowFile, node_section
from dawnline.core.config.reading.sections import read_section
from dawnline.core.interfaces.task_kind import TASK_KINDS

_NOT_IN_NAMES = re.compile(r"[\s\u200b\ufeff@/=:]")  # U+200B and U+FEFF are invisible spaces.
_NODE_KEYS = frozenset(NodeSection.keys())
_COMPARISON_KEYS = frozenset({"is", "is_not"})  # A `when` has only one of them.
_BUILT_IN_KINDS = frozenset(TASK_KINDS.built_in_names())


@dataclass(frozen=True, slots=True)
class NodeDraft:
    """Holds a node whose keys are valid, but whose references are not resolved yet."""

    name: str
    workflow: str
    place: Place
    section: NodeSection  # the validated keys
    written: YamlMapping  # the same keys as raw YAML, with the line of each key
    own_keys: Container[str] = ()  # the keys that do not come from `defaults`

    @property
    def task_keys(self) -> list[str]:
        """Return the keys that name a task kind, in the order written. A valid node has at most one."""
        return _task_keys(self.written)


def read_workflow(root: Path, file: str, report: Mistakes) -> Iterator[NodeDraft]:
    """Yield a draft of each node in the file, even of a node that has mistakes."""
    written = read_yaml(root, file, report)
    if written is None:
        return
    # Nodes are read one by one, so that a mistake in one does not hide the others.
    nodes = _pop_mapping(written, "nodes", file)
    defaults = _pop_mapping(written, "defaults", file)
    if cause := excess_of_copies(defaults, len(nodes)):
        report.stop(
            defaults.place(), f"with its defaults written out in each node, this file would have {cause}"
        )
    header = read_section(WorkflowFile, written, report)
    _drop_broken_kinds(defaults, report)
    _read_node(defaults, report)  # This reports and removes invalid defaults once, and not for each node.
    workflow = (header and header.workflow) or Path(file).stem
    for name, value in nodes.items():
        place = nodes.place(name)
        _check_name(name, place, report)
        if not isinstance(value, YamlMapping | YamlBlank):
            cause = f"the node {name!r} needs keys, such as 'shell: ...', or nothing to be virtual"
            hint = "; if it is a key of the node above, indent it further" if name in _NODE_KEYS else ""
            report.add(place, cause + (hint or colon_hint(value)))
        own = value if isinstance(value, YamlMapping) else YamlMapping(file, place.line)
        _drop_broken_kinds(own, report)
        keys = _with_defaults(own, defaults)
        keys.line = place.line
        yield NodeDraft(name, workflow, place, _read_node(keys, report), keys, own)


def _pop_mapping(written: YamlMapping, key: str, file: str) -> YamlMapping:
    """Take a mapping out of the file's keys. A value of another type stays, and is reported later."""
    if not isinstance(written.get(key), YamlMapping):
        return YamlMapping(file, 1)
    mapping: YamlMapping = written.pop(key)
    return mapping


def _read_node(keys: YamlMapping, report: Mistakes) -> NodeSection:
    model = node_section(_added_kinds(keys))
    return read_section(model, keys, report) or model.model_validate({})


def _added_kinds(keys: Iterable[str]) -> tuple[str, ...]:
    """Return the keys that name a task kind from another package.

    Searching the installed packages is slow, so it happens only for a key that is not built in.
    """
    return tuple(key for key in keys if key not in _NODE_KEYS and key in TASK_KINDS)


def _task_keys(keys: YamlMapping) -> list[str]:
    added = _added_kinds(keys)
    return [key for key in keys if key in _BUILT_IN_KINDS or key in added]


def _drop_broken_kinds(keys: YamlMapping, report: Mistakes) -> None:
    """Report and remove each key whose task kind is installed but cannot be loaded."""
    for key in _added_kinds(keys):
        try:
            TASK_KINDS[key]
        except RefusedError as error:
            report.add(keys.place(key), str(error))
            del keys[key]


def _check_name(name: str, place: Place, report: Mistakes) -> None:
    has_control_character = any(unicodedata.category(character) == "Cc" for character in name)
    if not name or _NOT_IN_NAMES.search(name) or has_control_character:
        report.add(place, f"{name!r} cannot name a node: a name has no whitespace and none of @ / = :")


def _with_defaults(own: YamlMapping, defaults: YamlMapping) -> YamlMapping:
    """Return the node's keys over the defaults. Mappings, such as `env`, are merged key by key."""
    merged = own.merged_over(defaults)
    for key, default in defaults.items():
        if isinstance(default, YamlMapping) and isinstance(own.get(key), YamlMapping) and key != "after":
            merged[key] = own[key].merged_over(default)
    for key in _task_keys(defaults):
        # A partial task, such as `sql: {connection: dw}`, applies only to the nodes that have `sql`.
        # A complete task also applies to the nodes that have no task.
        task = defaults[key]
        is_partial = isinstance(task, YamlMapping) and not TASK_KINDS[key].is_whole_task(task)
        if key not in own and (is_partial or _task_keys(own)):
            del merged[key]
    if "when" in defaults or "for_each" in defaults:
        _drop_unwanted_flow_defaults(merged, own, defaults)
    return merged


def _drop_unwanted_flow_defaults(merged: YamlMapping, own: YamlMapping, defaults: YamlMapping) -> None:
    """Remove a default `when` or `for_each`, or a part of it, where it cannot be meant for this node."""
    for key in ("when", "for_each"):
        if key in defaults and isinstance(own.get(key), YamlBlank):
            del merged[key]
    if "for_each" not in own and not _task_keys(merged):
        merged.pop("for_each", None)
    own_when = own.get("when")
    if isinstance(own_when, YamlMapping) and not _COMPARISON_KEYS.isdisjoint(own_when):
        merged["when"] = merged["when"].without(_COMPARISON_KEYS.difference(own_when))
