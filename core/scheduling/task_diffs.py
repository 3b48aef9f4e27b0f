"""Makes unified diffs of the SQL, commands and other keys of tasks."""

from collections.abc import Callable, Iterator
from dataclasses import fields, is_dataclass
from functools import cache

from dawnline.core.common.durations import format_duration
from dawnline.core.common.line_diff import unified_diff
from dawnline.core.common.names import fold
from dawnline.core.interfaces.task_kind import SourceText, task_kind
from dawnline.core.model.definitions import Node, Project
from dawnline.core.scheduling.project_changes import ProjectChanges

_NO_SOURCE = SourceText("/dev/null", "")
# Loading turns these keys of a polled task into seconds. Each is given with its name in a workflow file.
_POLLING_KEYS = {
    "every": "every",
    "lasts": "for",
    "unchanged_for": "unchanged_for",
    "probe_timeout": "probe_timeout",
}


def task_diffs(
    old: Project, new: Project, changes: ProjectChanges, hide_secrets: Callable[[str], str]
) -> dict[str, str]:
    """Return the diff of each node that is added, or whose task has changed."""
    old_nodes = {fold(name): node for name, node in old.nodes.items()}

    @cache  # Many nodes may run one script.
    def diff_of(before: SourceText, after: SourceText) -> str:
        if before.text == after.text:
            return ""
        old_lines = _lines(hide_secrets(before.text))
        new_lines = _lines(hide_secrets(after.text))
        if old_lines == new_lines and _lines(before.text) != _lines(after.text):
            return f"--- {before.heading}\n+++ {after.heading}\n\\ Only a hidden secret has changed.\n"
        lines = unified_diff(old_lines, new_lines, before.heading, after.heading)
        return "".join(f"{line}\n" for line in lines)

    diffs = {}
    for name in (*changes.changed, *changes.added):
        node = new.nodes[name]
        old_node = old_nodes.get(fold(name))
        if old_node and old_node.task == node.task:
            continue
        text = diff_of(_source(old_node), _source(node))
        if old_node or _source(node) is _NO_SOURCE:
            text += diff_of(_other_keys(old_node), _other_keys(node))
        if text:
            diffs[name] = text
    return diffs


def flat_fields(value: object, path: str = "") -> Iterator[tuple[str, str]]:
    """Yield the path and the text of each value in a task, unless it is the default."""
    prefix = f"{path}." if path else ""
    if is_dataclass(value):
        for field in fields(value):
            item = getattr(value, field.name)
            if item != field.default:
                yield from flat_fields(item, prefix + field.name)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from flat_fields(item, f"{prefix}{key}")
    elif isinstance(value, tuple | list):
        for position, item in enumerate(value, 1):
            yield from flat_fields(item, f"{prefix}{position}")
    elif value is not None:
        yield path, str(value).lower() if isinstance(value, bool) else str(value)


def _source(node: Node | None) -> SourceText:
    return (task_kind(node.kind).source_text(node.task) if node else None) or _NO_SOURCE


def _other_keys(node: Node | None) -> SourceText:
    """Return the task's keys apart from its code, one on each line. A check's SQL is one of them."""
    if node is None or node.task is None:
        return _NO_SOURCE
    code = _source(node)
    lines = []
    for path, text in flat_fields(node.task):
        if node.polling and path in _POLLING_KEYS:
            lines.append(f"{_POLLING_KEYS[path]}: {format_duration(float(text))}")
        elif node.polling and path == "until":
            lines.append(f"until: {int(text) // 3600:02}:{int(text) // 60 % 60:02}")
        elif code is _NO_SOURCE or text != code.text:
            lines.append(f"{path}: {text.rstrip()}".replace("\n", "\n  "))
    return SourceText(f"keys of `{node.kind}`", "\n".join(lines))


def _lines(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n") if text else []
