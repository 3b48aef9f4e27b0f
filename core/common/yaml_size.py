"""Checks the size of YAML before anything is built from it.

A few lines of aliases can expand to gigabytes, and deep nesting can overflow the C parser's stack.
"""

from dataclasses import dataclass
from typing import NamedTuple

import yaml

from dawnline.core.common import limits


class OversizedError(Exception):
    """The file exceeds a limit at this line."""

    def __init__(self, line: int, cause: str) -> None:
        self.line = line
        self.cause = cause


class _ExpandedSize(NamedTuple):
    values: int
    characters: int
    depth: int


@dataclass(slots=True)
class _OpenCollection:
    """Describes a list or a mapping that has started but not ended."""

    anchor: str | None
    values_before: int  # the file's totals when this collection started
    characters_before: int
    depth: int = 0  # how deeply its items are nested


def check_size(text: str) -> None:
    """Raise OversizedError at the first value that exceeds a limit. Syntax errors are raised too."""
    anchors: dict[str | None, _ExpandedSize | None] = {}  # The size is None until the collection ends.
    stack = [_OpenCollection(None, 0, 0)]
    written_values = 0  # In this total, an alias counts as one value.
    values = characters = 0  # In these totals, an alias counts as everything that it stands for.
    follows_merge_key = False
    for event in yaml.parse(text, yaml.CBaseLoader):
        depth = 0
        if isinstance(event, yaml.ScalarEvent):
            values += 1
            characters += len(event.value)
            follows_merge_key = event.value == "<<"
            if event.anchor:
                anchors[event.anchor] = _ExpandedSize(1, len(event.value), 0)
        elif isinstance(event, yaml.CollectionStartEvent):
            stack.append(_OpenCollection(event.anchor, values, characters))
            values += 1
            anchors[event.anchor] = None
        elif isinstance(event, yaml.CollectionEndEvent):
            closed = stack.pop()
            anchors[closed.anchor] = _ExpandedSize(
                values - closed.values_before, characters - closed.characters_before, closed.depth + 1
            )
            stack[-1].depth = max(stack[-1].depth, closed.depth + 1)
            continue
        elif isinstance(event, yaml.AliasEvent):
            size = anchors.get(event.anchor, _ExpandedSize(0, 0, 0))  # The parser reports unknown anchors.
            if size is None:
                raise _error_at(event, f"the anchor &{event.anchor} contains itself")
            values += size.values
            characters += size.characters
            depth = size.depth - 1 if follows_merge_key else size.depth  # Merged keys add no level.
            stack[-1].depth = max(stack[-1].depth, depth)
            if cause := _exceeded_limit(values, characters):
                raise _error_at(event, f"with its aliases written out, this file would have {cause}")
        written_values += 1
        if len(stack) - 1 + depth > limits.YAML_DEPTH:
            raise _error_at(event, f"lists and keys are nested more than {limits.YAML_DEPTH} deep")
        if written_values > limits.YAML_VALUES:
            raise _error_at(
                event, f"this file has more than {limits.YAML_VALUES:,} keys and values; split it"
            )


def excess_of_copies(tree: object, copies: int) -> str | None:
    """Describe the limit that this many copies of a value would exceed, or return None."""
    values = characters = 0
    unvisited = [tree]
    while unvisited:
        value = unvisited.pop()
        values += copies
        if isinstance(value, str):
            characters += copies * len(value)
        elif isinstance(value, dict):
            unvisited += [*value, *value.values()]
        elif isinstance(value, list):
            unvisited += value
        if cause := _exceeded_limit(values, characters):
            return cause
    return None


def _exceeded_limit(values: int, characters: int) -> str | None:
    if values > limits.EXPANDED_VALUES:
        return f"more than {limits.EXPANDED_VALUES:,} keys and values"
    if characters > limits.EXPANDED_CHARACTERS:
        return f"more than {limits.EXPANDED_CHARACTERS:,} characters"
    return None


def _error_at(event: yaml.Event, cause: str) -> OversizedError:
    return OversizedError(event.start_mark.line + 1 if event.start_mark else 0, cause)
