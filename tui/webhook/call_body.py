"""Reads the JSON body of a call to the webhook."""

import json
from typing import NoReturn

from dawnline.core.common import limits
from dawnline.core.common.errors import UsageError
from dawnline.core.common.names import unknown_name_message
from dawnline.core.model.requests import Trigger

_FIELDS = ("params", "key", "downstream")
_LONGEST_NAME_SHOWN = 80


def parse_trigger(node: str, body: bytes) -> Trigger:
    """Return the trigger that a body asks for. A field that is absent or null has its default."""
    fields = _parse_json(body) if body.strip() else {}
    if not isinstance(fields, dict):
        raise UsageError('the body must be a JSON object, such as {"params": {"region": "eu"}}')
    for name in fields:
        if name not in _FIELDS:
            raise UsageError(unknown_name_message("field", name[:_LONGEST_NAME_SHOWN], _FIELDS))
    params = fields.get("params")
    if not isinstance(params, dict | None):
        raise UsageError('`params` must be an object, such as {"region": "eu"}')
    key = fields.get("key")
    if not isinstance(key, str | None):
        raise UsageError("`key` must be text or a number")
    downstream = fields.get("downstream")
    if not isinstance(downstream, bool | None):
        raise UsageError("`downstream` must be true or false")
    texts = {name: _as_text(name, value) for name, value in (params or {}).items()}
    return Trigger(node, texts, bool(downstream), key, max_open_runs=limits.WEBHOOK_OPEN_RUNS)


def _parse_json(body: bytes) -> object:
    """Parse the body. A number stays the text that was sent, so 1.10 does not become 1.1."""
    try:
        return json.loads(body.decode("utf-8-sig"), parse_int=str, parse_float=str, parse_constant=_refuse)
    except RecursionError:
        raise UsageError("the body is nested too deeply") from None
    except ValueError as error:
        raise UsageError(f"the body is not valid JSON in UTF-8: {error}") from None


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not a number")


def _as_text(name: str, value: object) -> str:
    if isinstance(value, bool):
        return json.dumps(value)
    if not isinstance(value, str):
        raise UsageError(
            f"the parameter {name[:_LONGEST_NAME_SHOWN]!r} must be text, a number, true or false"
        )
    return value
