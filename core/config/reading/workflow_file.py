"""Reads a workflow file into drafts. A draft is a node as it is written, with the defaults applied."""

import re
import unicodedata
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from dawnline.core.common.errors import RefusedError
from dawnline.core.common.mistakes import Mistakes, Place
from dawnline.core.common.names import fold
from dawnline.core.common.typo_hints import colon_hint
from dawnline.core.common.yaml_size import excess_of_copies
from dawnline.core.common.yaml_tree import YamlBlank, YamlMapping, read_yaml
from dawnline.core.config.keys.workflow import NodeSection, WorkflowFile, node_section
from dawnline.core.config.reading.generated import GeneratedTask
from dawnline.core.config.reading.sections import read_section
from dawnline.core.interfaces.task_kind import TASK_KINDS, built_in_kinds, is_node_key

_NOT_IN_NAMES = re.compile(r"[\s\u200b\ufeff@/=:]")  # U+200B and U+FEFF are invisible spaces.
_NODE_KEYS = frozenset(NodeSection.keys())
_COMPARISON_KEYS = frozenset({"is", "is_not"})  # A `when` has only one of them.
_BUILT_IN_KINDS = frozenset(built_in_kinds(generate_nodes=False))


@dataclass(frozen=True, slots=True)
class NodeDraft:
    """Holds a node whose keys are valid, but whose references are not resolved yet."""

    name: str
    workflow: str
    place: Place
    section: NodeSection  # the validated keys
    written: YamlMapping  # the same keys as raw YAML, with the line of each key
    own_keys: Container[str] = ()  # the keys that do not come from `defaults`
    generated: GeneratedTask | None = None

    @property
    def task_keys(self) -> list[str]:
        """Return the keys that name a task kind, in the order written. A valid node has at most one."""
        return [self.generated.task.kind] if self.generated else _task_keys(self.written)


@dataclass(slots=True)
class Workflow:
    """Holds a workflow file whose nodes are not read yet."""

    name: str
    header: WorkflowFile | None  # the validated keys besides `nodes` and `defaults`
    written: YamlMapping  # the same keys as raw YAML
    defaults: YamlMapping
    default_section: NodeSection
    entries: YamlMapping  # the entries of `nodes` that no generated node has taken
    generator_keys: list[str]  # the keys that generate nodes, even if their values are invalid
    report: Mistakes

    def drafts(self) -> Iterator[NodeDraft]:
        """Yield a draft of each entry, even of a node that has mistakes."""
        for name in self.entries:
            place = self.entries.place(name)
            _check_name(name, place, self.report)
            own = self._entry(name)
            keys = _with_defaults(own, self.defaults)
            keys.line = place.line
            yield NodeDraft(name, self.name, place, _read_node(keys, self.report), keys, own)

    def draft_generated(
        self, names: Sequence[str], place: Place, generated: GeneratedTask, own: YamlMapping
    ) -> NodeDraft:
        """Return a generated node, which is called by the first of its names.

        Its `own` keys win over the defaults. An entry that has one of its names and no task wins over both.
        """
        _check_name(names[0], place, self.report)
        for key in _task_keys(own):
            self.report.add(own.place(key), f"{names[0]!r} has a task already, so it cannot have `{key}`")
        own = own.without(_task_keys(own))
        for name in names:
            written_name = next((each for each in self.entries if fold(each) == fold(name)), None)
            if written_name is not None and not _task_keys(entry := self._entry(written_name)):
                own = _merged(entry, own)
                del self.entries[written_name]
                break
        keys = _merged(own, self.defaults.without(_task_keys(self.defaults)))
        keys.file, keys.line = self.written.file, self.written.line
        _drop_unwanted_flow_defaults(keys, own, self.defaults, has_task=True)
        return NodeDraft(names[0], self.name, place, _read_node(keys, self.report), keys, own, generated)

    def _entry(self, name: str) -> YamlMapping:
        value = self.entries[name]
        place = self.entries.place(name)
        if not isinstance(value, YamlMapping | YamlBlank):
            cause = f"the node {name!r} needs keys, such as 'shell: ...', or nothing to be virtual"
            hint = "; if it is a key of the node above, indent it further" if name in _NODE_KEYS else ""
            self.report.add(place, cause + (hint or colon_hint(value)))
        own = value if isinstance(value, YamlMapping) else YamlMapping(place.file, place.line)
        _drop_broken_kinds(own, self.report)
        return own


def read_workflow(root: Path, file: str, report: Mistakes) -> Workflow | None:
    """Return the workflow in a file, or None if the file cannot be read."""
    written = read_yaml(root, file, report)
    if written is None:
        return None
    # Nodes are read one by one, so that a mistake in one does not hide the others.
    nodes = _pop_mapping(written, "nodes", file)
    defaults = _pop_mapping(written, "defaults", file)
    if cause := excess_of_copies(defaults, len(nodes)):
        report.stop(
            defaults.place(), f"with its defaults written out in each node, this file would have {cause}"
        )
    generator_keys = [key for key in built_in_kinds(generate_nodes=True) if key in written]
    header = read_section(WorkflowFile, written, report)
    _drop_broken_kinds(defaults, report)
    # This reports and removes invalid defaults once, and not for each node.
    default_section = _read_node(defaults, report)
    name = (header and header.workflow) or Path(file).stem
    return Workflow(name, header, written, defaults, default_section, nodes, generator_keys, report)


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
    return tuple(key for key in keys if key not in _NODE_KEYS and is_node_key(key))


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


def _merged(own: YamlMapping, defaults: YamlMapping) -> YamlMapping:
    """Return the node's keys over the defaults. Mappings, such as `env`, are merged key by key."""
    merged = own.merged_over(defaults)
    for key, default in defaults.items():
        if isinstance(default, YamlMapping) and isinstance(own.get(key), YamlMapping) and key != "after":
            merged[key] = own[key].merged_over(default)
    return merged


def _with_defaults(own: YamlMapping, defaults: YamlMapping) -> YamlMapping:
    """Return the node's keys over those defaults that are meant for it."""
    merged = _merged(own, defaults)
    for key in _task_keys(defaults):
        # A partial task, such as `sql: {connection: dw}`, applies only to the nodes that have `sql`.
        # A complete task also applies to the nodes that have no task.
        task = defaults[key]
        is_partial = isinstance(task, YamlMapping) and not TASK_KINDS[key].is_whole_task(task)
        if key not in own and (is_partial or _task_keys(own)):
            del merged[key]
    if "when" in defaults or "for_each" in defaults:
        _drop_unwanted_flow_defaults(merged, own, defaults, has_task=bool(_task_keys(merged)))
    return merged


def _drop_unwanted_flow_defaults(
    merged: YamlMapping, own: YamlMapping, defaults: YamlMapping, *, has_task: bool
) -> None:
    """Remove a default `when` or `for_each`, or a part of it, where it cannot be meant for this node."""
    for key in ("when", "for_each"):
        if key in defaults and isinstance(own.get(key), YamlBlank):
            del merged[key]
    if "for_each" not in own and not has_task:
        merged.pop("for_each", None)
    own_when = own.get("when")
    if isinstance(own_when, YamlMapping) and not _COMPARISON_KEYS.isdisjoint(own_when):
        merged["when"] = merged["when"].without(_COMPARISON_KEYS.difference(own_when))
