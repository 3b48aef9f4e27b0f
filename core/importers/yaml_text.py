"""Formats the YAML files that an import creates, so that they look as if a person had written them."""

import io
import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.scalarstring import DoubleQuotedScalarString, LiteralScalarString, SingleQuotedScalarString

from dawnline.core.common.plain_text import one_line
from dawnline.core.importers.proposal import NewWorkflow, Proposal

_SCHEDULE_KEYS = ("schedule", "timezone", "calendar", "valid_from", "valid_until", "catchup")
_RUN_KEYS = ("rerun", "retries", "retry_delay", "timeout", "strict_shell", "priority", "owner")
_KEY_ORDER = (
    *("description", "paused", *_SCHEDULE_KEYS, "after", "previous", "run_if", "when"),
    *("for_each", "max_parallel", "shell", "python", "sql", "check", "params", "env", "outputs", *_RUN_KEYS),
)
_ONE_LINE_WIDTH = 96
_PLAIN_START = re.compile(r"[\w/$]|\.+/")  # Text that starts like name, /path, $x or ./run needs no quotes.
# ruamel.yaml follows YAML 1.2. A YAML 1.1 parser would also take these for booleans or numbers.
_TYPED_IN_YAML_1_1 = re.compile(r"(?i:yes|no|on|off)|[\d_:.]+")


def settings_text(proposal: Proposal) -> str:
    """Return the text of a new dawnline.yaml."""
    settings = _block({"project": proposal.project, "timezone": proposal.timezone})
    if proposal.connections:
        settings["connections"] = _block(proposal.connections)
    if proposal.calendars:
        settings["calendars"] = _block(proposal.calendars)
    return _dump(settings)


def workflow_text(workflow: NewWorkflow, timezone: str, *, is_strict_project: bool = False) -> str:
    """Return the text of a workflow file. `timezone` is the project's, so no node needs to repeat it."""
    all_keys = [_keys_to_write(node.keys, timezone) for node in workflow.nodes]
    for keys in all_keys:
        if is_strict_project and "shell" in keys:
            keys["strict_shell"] = False  # At its source, the command goes on after a failed step.
    defaults = _shared_keys(all_keys)
    nodes = CommentedMap()
    for node, keys in zip(workflow.nodes, all_keys, strict=True):
        name = _quoted_if_needed(node.name)
        if nodes:
            nodes.yaml_set_comment_before_after_key(name, before="\n")
        nodes[name] = _block(_without(keys, defaults)) or None
        comments = [f"    # {one_line(comment)}" for comment in node.comments]
        column = len(f"  {node.name}:  ")
        nodes.yaml_add_eol_comment("\n".join([node.mark.comment, *comments]), name, column)
    file = CommentedMap()
    file.yaml_set_start_comment(f"Imported from {one_line(PurePosixPath(workflow.source).name)}.")
    if workflow.name != PurePosixPath(workflow.file).stem:
        file["workflow"] = _quoted_if_needed(workflow.name)
    if defaults:
        file["defaults"] = _block(defaults)
        file.yaml_set_comment_before_after_key("nodes", before="\n")
    file["nodes"] = nodes
    return _dump(file)


def inline(value: Mapping[str, Any]) -> str:
    """Return the mapping as one line of YAML, for use in a message."""
    return _dump(_flow(value)).rstrip("\n")


def _keys_to_write(keys: Mapping[str, Any], timezone: str) -> dict[str, Any]:
    """Return the keys in their usual order, without empty values and without the project's time zone."""
    ordered = {key: keys[key] for key in _KEY_ORDER if keys.get(key)}
    return _without(ordered, {"timezone": timezone})


def _shared_keys(nodes: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """Return the file's `defaults`: the values that most nodes share.

    A key becomes a default only if every node sets it, because a node cannot remove a default.
    """
    defaults: dict[str, Any] = {}
    for key in (*_SCHEDULE_KEYS, *_RUN_KEYS):
        if all(key in node for node in nodes):
            value, node_count = Counter(node[key] for node in nodes).most_common(1)[0]
            if node_count > max(1, len(nodes) / 2):
                defaults[key] = value
    first, *others = (node.get("env", {}) for node in nodes)
    env = {name: text for name, text in first.items() if all(each.get(name) == text for each in others)}
    if env and others:
        defaults["env"] = env
    return defaults


def _without(keys: Mapping[str, Any], defaults: Mapping[str, Any]) -> dict[str, Any]:
    """Return the keys whose values differ from `defaults`."""
    own = {key: value for key, value in keys.items() if defaults.get(key) != value}
    if isinstance(own.get("env"), Mapping):
        own["env"] = _without(own["env"], defaults.get("env", {}))
    return own


def _block(keys: Mapping[str, Any]) -> CommentedMap:
    """Return a mapping that is written with one key on each line."""
    return CommentedMap((_quoted_if_needed(key), _block_value(key, value)) for key, value in keys.items())


def _block_value(key: str, value: Any) -> Any:
    """Choose a value's layout: a `|` block for text of several lines, and one line for short lists."""
    if isinstance(value, str) and _fits_literal_block(value):
        return LiteralScalarString(value)
    if not isinstance(value, Mapping | list):
        return _flow(value)
    is_short = len(key) + len(json.dumps(value, ensure_ascii=False)) <= _ONE_LINE_WIDTH
    if is_short and (key != "env" or len(value) == 1):
        return _flow(value)
    return _block(value) if isinstance(value, Mapping) else [_flow(item) for item in value]


def _flow(value: Any) -> Any:
    """Return the value in a form that is written on one line."""
    collection: CommentedMap | CommentedSeq
    if isinstance(value, Mapping):
        collection = CommentedMap((_flow(key), _flow(item)) for key, item in value.items())
    elif isinstance(value, list):
        collection = CommentedSeq(map(_flow, value))
    else:
        return _quoted_if_needed(value) if isinstance(value, str) else value
    collection.fa.set_flow_style()
    return collection


def _quoted_if_needed(text: str) -> Any:
    """Add quotes that ruamel.yaml would leave out, but that Dawnline's loader or an editor needs."""
    if not text.isprintable():
        return DoubleQuotedScalarString(text)
    if not _PLAIN_START.match(text) or _TYPED_IN_YAML_1_1.fullmatch(text) or "?" in text:
        return SingleQuotedScalarString(text)
    return text


def _fits_literal_block(text: str) -> bool:
    """Return whether the text has several lines, and can be written unchanged as a YAML `|` block."""
    is_printable = text.replace("\n", "").replace("\t", "").isprintable()
    return "\n" in text and is_printable and not text[0].isspace() and not text.endswith("\n\n")


def _dump(value: object) -> str:
    yaml = YAML()
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.width = 2**31  # A long command must stay on one line.
    # By default, a long name would get a line of its own, away from its `# imported:` comment.
    yaml.emitter.MAX_SIMPLE_KEY_LENGTH = 1024
    text = io.StringIO()
    yaml.dump(value, text)
    return text.getvalue()
