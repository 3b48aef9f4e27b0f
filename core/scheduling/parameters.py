"""Computes the values of an instance's parameters. They keep `${env:NAME}` and `$${` as written."""

import json
from calendar import monthrange
from collections.abc import Mapping
from datetime import datetime, timedelta
from functools import lru_cache

from dawnline.core.common.expressions import (
    BUILT_INS,
    DateExpression,
    NameExpression,
    Part,
    check_name,
    parse_expression,
)
from dawnline.core.common.time_zones import local_time
from dawnline.core.model.definitions import Node


def parameter_values(node: Node, variables: Mapping[str, str], scheduled: int) -> dict[str, str]:
    """Return the built-ins, variables and params, in that order. Each may use or override earlier ones."""
    values = dict(_built_ins(scheduled, node.timezone))
    for name, text in (*variables.items(), *node.params.items()):
        value = _evaluate(text, values, scheduled, node.timezone)
        values.pop(name, None)  # so that an overridden name moves to the end of the order
        values[name] = value
    return values


def instance_values(
    node: Node, variables: Mapping[str, str], scheduled: int, fixed: str | None
) -> dict[str, str]:
    """Return the values for an attempt.

    `fixed` is the JSON of the values that the first attempt used. A name that was added since then gets its
    value from the live definition.
    """
    values = parameter_values(node, variables, scheduled)
    return {**values, **json.loads(fixed)} if fixed else values


def environment_values(node: Node, values: Mapping[str, str], scheduled: int) -> dict[str, str]:
    """Return the node's `env`, with the parameter values and dates filled in."""
    return {name: _evaluate(text, values, scheduled, node.timezone) for name, text in node.env.items()}


@lru_cache(maxsize=4096)
def _built_ins(scheduled: int, zone: str) -> Mapping[str, str]:
    return {name: _evaluate(text, {}, scheduled, zone) for name, text in BUILT_INS.items()}


def _evaluate(text: str, values: Mapping[str, str], scheduled: int, zone: str) -> str:
    def value_of(part: Part) -> str:
        if isinstance(part, DateExpression):
            return _format(part, scheduled, zone)
        if isinstance(part, NameExpression):
            check_name(part, values)
            return values[part.name] if part.name in values else value_of(part.otherwise or "")
        return part

    return "".join(map(value_of, parse_expression(text)))


def _format(expression: DateExpression, scheduled: int, zone: str) -> str:
    when = local_time(scheduled, zone)
    if expression.from_business_date:
        when -= timedelta(days=1)
    # An hour happens twice when the clocks go back. Adding a timedelta, even a zero one, moves a time in
    # the second pass to the first pass. So add nothing unless there is an offset.
    if expression.months or expression.days:
        when = _add_months(when, expression.months) + timedelta(days=expression.days)
    if expression.seconds:
        when = local_time(when.timestamp() + expression.seconds, zone)
    return when.strftime(expression.layout)


def _add_months(when: datetime, months: int) -> datetime:
    """Add months, and use the month's last day if it is too short: 31 March - 1 month is 28 February."""
    year, month = divmod(when.year * 12 + when.month - 1 + months, 12)
    return when.replace(year=year, month=month + 1, day=min(when.day, monthrange(year, month + 1)[1]))
