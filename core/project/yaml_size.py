"""Measuring YAML before anything is built from it.

A few lines of aliases can stand for gigabytes, and the C parser builds nested values on the C stack.
"""

from dataclasses import dataclass

import yaml

from dawnline.core.project import limits


class OversizedError(Exception):
    def __init__(self, line: int, cause: str) -> None:
        self.line, self.cause = line, cause


@dataclass(slots=True)
class _Open:
    """A list or mapping that has begun, and the totals before it."""

    anchor: str | None
    values: int
    characters: int
    depth: int = 0  # of what it holds


def check_size(text: str) -> None:
    """Raises OversizedError at the first value past a limit, or the parser's own error."""
    anchors: dict[str | None, tuple[int, int, int] | None] = {}  # values, characters, depth; None while open
    stack = [_Open(None, 0, 0)]
    written = values = characters = 0
    merging = False
    for event in yaml.parse(text, yaml.CBaseLoader):
        depth = 0
        if isinstance(event, yaml.ScalarEvent):
            values, characters = values + 1, characters + len(event.value)
            merging = event.value == "<<"
            if event.anchor:
                anchors[event.anchor] = (1, len(event.value), 0)
        elif isinstance(event, yaml.CollectionStartEvent):
            stack.append(_Open(event.anchor, values, characters))
            values, anchors[event.anchor] = values + 1, None
        elif isinstance(event, yaml.CollectionEndEvent):
            done = stack.pop()
            anchors[done.anchor] = (values - done.values, characters - done.characters, done.depth + 1)
            stack[-1].depth = max(stack[-1].depth, done.depth + 1)
            continue
        elif isinstance(event, yaml.AliasEvent):
            size = anchors.get(event.anchor, (0, 0, 0))  # the parser reports one that is not defined
            if size is None:
                raise _at(event, f"the anchor &{event.anchor} contains itself")
            values, characters = values + size[0], characters + size[1]
            depth = size[2] - merging  # merged keys join the mapping, and add no level
            stack[-1].depth = max(stack[-1].depth, depth)
            if cause := _excess(values, characters):
                raise _at(event, f"with its aliases written out, this file would have {cause}")
        written += 1
        if len(stack) - 1 + depth > limits.YAML_DEPTH:
            raise _at(event, f"lists and keys are nested more than {limits.YAML_DEPTH} deep")
        if written > limits.YAML_VALUES:
            raise _at(event, f"this file has more than {limits.YAML_VALUES:,} keys and values; split it")


def excess_of_copies(tree: object, copies: int) -> str | None:
    """The limit that so many copies of a checked file's value would pass, in words."""
    values = characters = 0
    waiting = [tree]
    while waiting:
        value = waiting.pop()
        values += copies
        if isinstance(value, str):
            characters += copies * len(value)
        elif isinstance(value, dict):
            waiting += [*value, *value.values()]
        elif isinstance(value, list):
            waiting += value
        if cause := _excess(values, characters):
            return cause
    return None


def _excess(values: int, characters: int) -> str | None:
    if values > limits.EXPANDED_VALUES:
        return f"more than {limits.EXPANDED_VALUES:,} keys and values"
    if characters > limits.EXPANDED_CHARACTERS:
        return f"more than {limits.EXPANDED_CHARACTERS:,} characters"
    return None


def _at(event: yaml.Event, cause: str) -> OversizedError:
    return OversizedError(event.start_mark.line + 1 if event.start_mark else 0, cause)
