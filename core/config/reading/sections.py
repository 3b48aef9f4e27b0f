"""Checks a part of a YAML file against its pydantic model, and turns the errors into plain messages."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any, TypeVar, get_args

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from dawnline.core.common.mistakes import Mistakes
from dawnline.core.common.names import closest_name, unknown_name_message
from dawnline.core.common.typo_hints import colon_hint
from dawnline.core.common.yaml_tree import YamlList, YamlMapping
from dawnline.core.interfaces.keys.section import Section
from dawnline.core.interfaces.task_kind import TASK_KINDS, task_kind

Model = TypeVar("Model", bound=Section)

# These are the names that other schedulers use for our keys.
_KEY_BY_SYNONYM = {
    **dict.fromkeys(("depends_on", "depends", "deps", "needs", "requires", "upstream", "parents"), "after"),
    **dict.fromkeys(("command", "cmd", "bash", "run"), "shell"),
    **dict.fromkeys(("tasks", "jobs"), "nodes"),
    **dict.fromkeys(("foreach", "loop", "with_items", "matrix", "expand"), "for_each"),
    **dict.fromkeys(("if", "condition"), "when"),
    "trigger_rule": "run_if",
    "equals": "is",
    "cron": "schedule",
    "query": "text",
}
# These messages replace pydantic's, by its type of error.
_CAUSES = {
    "string_type": "expected text, not a list or keys; quote text that starts with { or [ or holds ': '",
    "string_too_short": "needs a value",
    "string_pattern_mismatch": "needs a value",
    "int_type": "expected a whole number",
    "int_parsing": "expected a whole number",
    "bool_type": "expected true or false",
    "bool_parsing": "expected true or false",
}


def read_section(
    model: type[Model], written: YamlMapping, report: Mistakes, **stand_ins: str
) -> Model | None:
    """Report each invalid key, remove it from `written` and read the rest, so no mistake hides another.

    `stand_ins` replace required keys that are invalid. If such a key has no stand-in, return None.
    """
    try:
        return model.model_validate(written)
    except ValidationError as failure:
        errors = failure.errors()
    for error in errors:
        report.add(written.place(*error["loc"]), _cause(model, error))
    invalid_keys = {str(error["loc"][0]) for error in errors if error["loc"]}
    for key in invalid_keys.intersection(written):
        paths = [error["loc"] for error in errors if error["loc"][:1] == (key,)]
        invalid_entries = {path[1] if len(path) > 1 else None for path in paths}
        _drop(written, key, invalid_entries, report)
    try:
        return model.model_validate(stand_ins | written)
    except ValidationError:
        return None


def _drop(written: YamlMapping, key: str, invalid_entries: set[str | int | None], report: Mistakes) -> None:
    """Remove a key's invalid entries, or the whole key if its entries depend on each other.

    An entry is a position in a list or a key of a mapping. None means that the whole value is invalid.
    """
    value = dropped = written.pop(key)
    # Most tasks are valid only as a whole, so one invalid key removes the task.
    is_indivisible_task = key in TASK_KINDS and not task_kind(key).has_independent_keys
    if isinstance(value, YamlList) and None not in invalid_entries:
        written[key] = value.without(invalid_entries)
    elif isinstance(value, YamlMapping) and not is_indivisible_task and invalid_entries <= value.keys():
        written[key] = value.without(invalid_entries)
        dropped = invalid_entries
    # The removed text may declare names, such as nodes or pools. Their uses must not be reported as unknown.
    may_declare_names = isinstance(value, YamlMapping) or closest_name(key, ("outputs", "nodes"), cutoff=0.7)
    if may_declare_names and not is_indivisible_task and key not in ("after", "env"):
        report.skip(f"{key} {dropped}")


def _cause(model: type[Section], error: ErrorDetails) -> str:
    """Return the message for one of pydantic's errors."""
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


@lru_cache(maxsize=1024)  # An anchor repeats its mistakes in every node that uses it.
def _unknown_key(model: type[Section], key: str) -> str:
    keys = model.keys()
    if (meant := _KEY_BY_SYNONYM.get(key)) in keys:
        return f"unknown key {key!r}; did you mean {meant!r}?"
    return unknown_name_message("key", key, keys)


def _section_at(model: type[Section], path: list[str]) -> type[Section]:
    """Return the section at a path. Steps that are user-chosen names, such as a calendar's, are skipped."""
    for step in path:
        if field := model.model_fields.get(step):
            model = next(_sections_in(field.annotation), model)
    return model


def _sections_in(annotation: Any) -> Iterator[type[Section]]:
    if isinstance(annotation, type) and issubclass(annotation, Section):
        yield annotation
    for argument in get_args(annotation):
        yield from _sections_in(argument)
