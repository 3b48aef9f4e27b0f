"""The schemas of single values.

The loader reads every one as text, while an editor's parser makes numbers, booleans and nulls of some,
and a YAML 1.1 parser dates too. So each schema takes a value both as text and as what it may become.
"""

from collections.abc import Iterable
from typing import Any

from dawnline.core.project.keys.forms import Text, any_case

Schema = dict[str, Any]

NULL: Schema = {"type": ["null"]}
_DATE: Schema = {"$ref": "#/definitions/date"}
DEFINITIONS = {
    "date": {
        "$comment": "A date from a YAML 1.1 parser, which is of no JSON type.",
        "not": {"type": ["string", "number", "boolean", "null", "array", "object"]},
    }
}
_FLAG_WORDS = any_case("true", "false", "yes", "no", "on", "off", "t", "f", "y", "n", "1", "0")


def any_text() -> Schema:
    return either({"type": ["string", "number", "boolean"]}, _DATE)


def text(form: Text) -> Schema:
    if not (form.pattern or form.words):
        return any_text()
    choices: list[Schema] = [{"enum": list(form.words())}] if form.words else []
    if form.pattern:
        choices.append(_matching(form.pattern, form.expected))
    if form.numbers == (0, 0):  # as a bound, `timeout: 30` would be "above the maximum of 0"
        choices.append({"enum": [0]})
    elif form.numbers:
        choices.append({"type": ["number"], "minimum": form.numbers[0], "maximum": form.numbers[1]})
    schema = either(*choices, *[_DATE] * form.is_date)
    if form.examples:
        schema["examples"] = list(form.examples)
    for choice in schema.get("anyOf", [schema]):
        if "$ref" not in choice:
            choice["errorMessage"] = f"Expected {form.expected}."
    return schema


def flag() -> Schema:
    return {"type": ["boolean", "string", "integer"], "minimum": 0, "maximum": 1} | _pattern(
        _FLAG_WORDS, "true or false"
    )


def number(bounds: Schema, *, whole: bool) -> Schema:
    if whole:
        digits = _pattern(r"[-+]?[0-9][0-9_]*(\.0*)?", "a whole number")
    else:
        digits = _pattern(r"[-+]?[0-9_.]+([eE][-+]?[0-9]+)?", "a number")
    return {"type": ["integer" if whole else "number", "string"], **digits, **bounds}


def key_names(form: Text) -> Schema:
    """An editor checks YAML's merge key as it would any other."""
    return _pattern(f"<<|{form.pattern}", form.expected)


def either(*schemas: Schema) -> Schema:
    """Those of different types become one schema, which gets a clearer message than alternatives do."""
    choices: list[Schema] = []
    for schema in _flattened(schemas):
        host = next((choice for choice in choices if _may_join(choice, schema)), None)
        if host is not None:
            host.update(schema | {"type": host["type"] + schema["type"]})
        elif schema not in choices and not (
            schema == NULL and any("null" in c.get("type", ()) for c in choices)
        ):
            choices.append(dict(schema))
    merged = choices[0] if len(choices) == 1 else {"anyOf": choices}
    examples = [example for schema in schemas for example in schema.get("examples", ())]
    return merged | {"examples": examples} if examples else merged


def _flattened(schemas: Iterable[Schema]) -> list[Schema]:
    return [choice for schema in schemas for choice in schema.get("anyOf", [schema])]


def _may_join(one: Schema, other: Schema) -> bool:
    """The keywords in use here each concern one type, and say nothing of the others."""
    if "type" not in one or "type" not in other or "allOf" in one or "allOf" in other:
        return False
    return not set(one["type"]) & set(other["type"]) and one.keys() & other.keys() == {"type"}


def _matching(pattern: str, expected: str) -> Schema:
    return {"type": ["string"], **_pattern(pattern, expected)}


def _pattern(pattern: str, expected: str) -> Schema:
    return {"pattern": rf"^\s*({pattern})\s*$", "patternErrorMessage": f"Expected {expected}."}
