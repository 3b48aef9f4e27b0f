"""The text of new project files, laid out as a person would."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePosixPath
from typing import Any

from dawnline.core.plain_text import one_line
from dawnline.core.project.importers.proposal import NewWorkflow, Proposal

_SHAREABLE = (
    *("schedule", "timezone", "calendar", "valid_from", "valid_until", "catchup"),
    *("rerun", "retries", "retry_delay", "timeout", "priority", "owner"),
)
_ORDER = (
    *("description", "paused", *_SHAREABLE[:6], "after", "previous", "shell", "python", "sql", "check"),
    *("params", "env", "outputs", *_SHAREABLE[6:]),
)
_WIDTH = 100
_PLAIN = re.compile(r"(?:[\w/$]|\.+/)(?:[^:#]|:(?=\S)|(?<=\S)#)*(?<! )")
# Dawnline would read these as text, but an editor would not.
_TYPED = re.compile(r"(?i:null|true|false|yes|no|on|off)|0[xob]\w+|[\d_:.]+(?:[eE][-+]?\d+)?")


def settings_text(proposal: Proposal) -> str:
    keys = {"project": proposal.project, "timezone": proposal.timezone}
    tables = {"connections": proposal.connections, "calendars": proposal.calendars}
    lines = [*_lines(keys, 0)]
    for key, table in tables.items():
        lines += [f"{key}:", *_lines(table, 2)] if table else []
    return "\n".join([*lines, ""])


def workflow_text(workflow: NewWorkflow, timezone: str) -> str:
    """`timezone` is the project's."""
    nodes = [
        {
            key: node.keys[key]
            for key in _ORDER
            if node.keys.get(key) and (key, node.keys[key]) != ("timezone", timezone)
        }
        for node in workflow.nodes
    ]
    defaults = _shared(nodes)
    lines = [f"# Imported from {one_line(PurePosixPath(workflow.source).name)}."]
    if workflow.name != PurePosixPath(workflow.file).stem:
        lines += _lines({"workflow": workflow.name}, 0)
    if defaults:
        lines += ["defaults:", *_lines(defaults, 2), ""]
    lines.append("nodes:")
    for node, keys in zip(workflow.nodes, nodes, strict=True):
        lines.append(f"  {scalar(node.name)}:  {node.mark.comment}")
        lines += [f"    # {one_line(comment)}" for comment in node.comments]
        lines += [*_lines(_without(keys, defaults), 4), ""]
    return "\n".join(lines)


def inline(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{inline(key)}: {inline(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(inline, value))}]"
    return scalar(value, in_brackets=True)


def scalar(value: str | int, *, in_brackets: bool = False) -> str:
    if not isinstance(value, str):
        return json.dumps(value)
    if not value.isprintable():
        quoted = json.dumps(value, ensure_ascii=False)
        return "".join(sign if sign.isprintable() else ascii(sign)[1:-1] for sign in quoted)
    if _PLAIN.fullmatch(value) and not (
        _TYPED.fullmatch(value) or (in_brackets and re.search(r"[][{},?]", value))
    ):
        return value
    return "'" + value.replace("'", "''") + "'" if re.search(r'["\\]', value) else f'"{value}"'


def _shared(nodes: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """Only a key that every node has can be a default, since a node cannot take one back."""
    defaults: dict[str, Any] = {}
    for key in _SHAREABLE:
        if all(key in node for node in nodes):
            value, times = Counter(node[key] for node in nodes).most_common(1)[0]
            if times > max(1, len(nodes) / 2):
                defaults[key] = value
    first, *others = (node.get("env", {}) for node in nodes)
    env = {name: text for name, text in first.items() if all(each.get(name) == text for each in others)}
    return defaults | ({"env": env} if env and others else {})


def _without(keys: Mapping[str, Any], defaults: Mapping[str, Any]) -> dict[str, Any]:
    own = {key: value for key, value in keys.items() if defaults.get(key) != value}
    if "env" in own:
        own["env"] = _without(own["env"], defaults.get("env", {}))
    return own


def _lines(keys: Mapping[str, Any], depth: int) -> Iterator[str]:
    indent = " " * depth
    for key, value in keys.items():
        start = f"{indent}{scalar(key)}:"
        if isinstance(value, str) and _fits_block(value):
            yield f"{start} |" + "-" * (not value.endswith("\n"))
            yield from (line and f"{indent}  {line}" for line in value.removesuffix("\n").split("\n"))
        elif not isinstance(value, Mapping | list):
            yield f"{start} {scalar(value)}"
        elif len(line := f"{start} {inline(value)}") <= _WIDTH and (key != "env" or len(value) == 1):
            yield line
        elif isinstance(value, list):
            yield from (start, *(f"{indent}  - {scalar(each)}" for each in value))
        else:
            yield from (start, *_lines(value, depth + 2))


def _fits_block(text: str) -> bool:
    is_printable = text.replace("\n", "").replace("\t", "").isprintable()
    return "\n" in text and is_printable and not text[0].isspace() and not text.endswith("\n\n")
