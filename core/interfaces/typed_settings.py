"""Converts a connection's resolved settings from text to a typed object.

The pydantic model of the connection's keys is not used for this. It checks what users may write in
dawnline.yaml, and a valid value from the environment may fail those checks. Also, importing pydantic
would slow down the start of every task.
"""

import inspect
from collections.abc import Mapping
from functools import cache
from typing import TypeVar, cast, get_args

from dawnline.core.common.errors import UsageError

Typed = TypeVar("Typed")

_FLAGS = {"true": True, "false": False}


class SettingError(UsageError):
    """A resolved setting is missing or has the wrong form. The message never quotes its value."""


def typed_settings(settings_class: type[Typed], resolved: Mapping[str, str]) -> Typed:
    """Fill in a dataclass from the settings that have its fields' names.

    A field is a `str`, an `int` or a `bool`, and may also be None.
    """
    values = {}
    for key, parameter in _fields_of(cast(type, settings_class)).items():
        if key in resolved:
            values[key] = _convert(key, resolved[key], parameter.annotation)
        elif parameter.default is parameter.empty:
            raise SettingError(f"the connection has no {key!r}")
    return settings_class(**values)


@cache
def _fields_of(settings_class: type) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(settings_class, eval_str=True).parameters


def _convert(key: str, text: str, annotation: object) -> str | int | bool:
    types = get_args(annotation) or (annotation,)
    if str in types:
        return text
    if bool in types:
        if text.lower() not in _FLAGS:
            raise SettingError(f"{key} does not have a valid value: expected true or false")
        return _FLAGS[text.lower()]
    if int in types:
        try:
            return int(text)
        except ValueError:
            raise SettingError(f"{key} does not have a valid value: expected a whole number") from None
    raise TypeError(f"the setting {key!r} must be declared as str, int or bool")
