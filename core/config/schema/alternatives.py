"""Combines the JSON Schemas of a value that may be written in several ways, such as one name or a list."""

from typing import Any

Schema = dict[str, Any]

NULL: Schema = {"type": ["null"]}


def either(*schemas: Schema) -> Schema:
    """Return a schema that accepts whatever one of `schemas` accepts.

    Schemas of different types are merged into one, because editors explain that better than `anyOf`.
    """
    choices: list[Schema] = []
    for schema in schemas:
        for choice in schema.get("anyOf", [schema]):
            _add(choice, choices)
    merged = choices[0] if len(choices) == 1 else {"anyOf": choices}
    examples = [example for schema in schemas for example in schema.get("examples", ())]
    return (merged | {"examples": examples}) if examples else merged


def _add(new: Schema, choices: list[Schema]) -> None:
    """Add a schema to `choices`. Merge it into an existing choice if that is possible."""
    if new in choices or (new == NULL and any("null" in choice.get("type", ()) for choice in choices)):
        return
    for choice in choices:
        if _can_merge(choice, new):
            choice.update(new | {"type": choice["type"] + new["type"]})
            return
    choices.append(dict(new))


def _can_merge(one: Schema, other: Schema) -> bool:
    """Return whether two schemas have different types and share no keyword other than `type`.

    Merging them is then safe, because each keyword that we use applies to one type and ignores the others.
    """
    if not all(isinstance(each.get("type"), list) and "allOf" not in each for each in (one, other)):
        return False
    return set(one["type"]).isdisjoint(other["type"]) and one.keys() & other.keys() == {"type"}
