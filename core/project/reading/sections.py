"""Checking a part of a file against its model, and keeping what is sound in it."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any, TypeVar, get_args

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from dawnline.core.project.keys.section import Section
from dawnline.core.project.names import likely, unknown
from dawnline.core.project.report import Report
from dawnline.core.project.slips import colon_hint
from dawnline.core.project.yaml_tree import Items, Keys

Model = TypeVar("Model", bound=Section)

# What other schedulers call our keys.
_OTHER_WORDS = {
    **dict.fromkeys(("depends_on", "depends", "deps", "needs", "requires", "upstream", "parents"), "after"),
    **dict.fromkeys(("command", "cmd", "bash", "run"), "shell"),
    **dict.fromkeys(("tasks", "jobs"), "nodes"),
    "cron": "schedule",
    "query": "text",
}
_CAUSES = {
    "string_type": "expected text, not a list or keys; quote text that starts with { or [ or holds ': '",
    "string_too_short": "needs a value",
    "string_pattern_mismatch": "needs a value",
    "int_type": "expected a whole number",
    "int_parsing": "expected a whole number",
    "bool_type": "expected true or false",
    "bool_parsing": "expected true or false",
}


def read_section(model: type[Model], written: Keys, report: Report, **stand_ins: str) -> Model | None:
    """Reports what is faulty, takes it out of `written` and reads the rest: one mistake hides no other.

    `stand_ins` replace required keys that are faulty. Without one, such a key gives None.
    """
    try:
        return model.model_validate(written)
    except ValidationError as failure:
        errors = failure.errors()
    for error in errors:
        report.add(written.place(*error["loc"]), _cause(model, error))
    for key in {str(error["loc"][0]) for error in errors if error["loc"]}.intersection(written):
        entries = {(*error["loc"], None)[1] for error in errors if error["loc"][:1] == (key,)}
        _drop(written, key, entries, report)
    try:
        return model.model_validate(stand_ins | written)
    except ValidationError:
        return None


def _drop(written: Keys, key: str, entries: set[str | int | None], report: Report) -> None:
    """Drops the faulty entries of a list or a mapping where they stand alone, else the whole key."""
    value = dropped = written.pop(key)
    if isinstance(value, Items) and None not in entries:
        written[key] = value.without(entries)
    elif isinstance(value, Keys) and key not in ("sql", "compare") and entries <= value.keys():
        written[key] = value.without(entries)
        dropped = entries
    declares = isinstance(value, Keys) or likely(key, ("outputs", "nodes"), cutoff=0.7)
    if declares and key not in ("after", "sql", "compare", "env"):
        report.skip(f"{key} {dropped}")


def _cause(model: type[Section], error: ErrorDetails) -> str:
    path = [step for step in error["loc"] if isinstance(step, str) and step != "[key]"]
    match error["type"]:
        case "extra_forbidden":
            return _unknown_key(_section_at(model, path[:-1]), path[-1])
        case "dict_type" | "model_type":
            cause = f"expected keys with values, like {{key: value}}{colon_hint(error['input'])}"
        case "missing":
            return f"the key {path[-1]!r} is missing"
        case "value_error":
            cause = str(error["ctx"]["error"])
        case "greater_than_equal":
            cause = f"must be at least {error['ctx']['ge']}"
        case "less_than_equal":
            cause = f"must be at most {error['ctx']['le']}"
        case kind:
            cause = _CAUSES.get(kind, error["msg"])
    return f"{'.'.join(path)}: {cause}" if path else cause


@lru_cache(maxsize=1024)  # an anchor repeats its mistakes in every node
def _unknown_key(model: type[Section], key: str) -> str:
    keys = model.keys()
    if (meant := _OTHER_WORDS.get(key)) in keys:
        return f"unknown key {key!r}; did you mean {meant!r}?"
    return unknown("key", key, keys)


def _section_at(model: type[Section], path: list[str]) -> type[Section]:
    """Steps of the path that are names, such as a calendar's, are passed over."""
    for step in path:
        if field := model.model_fields.get(step):
            model = next(_sections_in(field.annotation), model)
    return model


def _sections_in(annotation: Any) -> Iterator[type[Section]]:
    if isinstance(annotation, type) and issubclass(annotation, Section):
        yield annotation
    for argument in get_args(annotation):
        yield from _sections_in(argument)
