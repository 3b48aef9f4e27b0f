"""The values of an instance's parameters. They keep `${env:NAME}` and `$${` as written."""

import json
from calendar import monthrange
from collections.abc import Mapping
from datetime import datetime, timedelta
from functools import lru_cache

from dawnline.core.planning.ids import local_time
from dawnline.core.project.definitions import Node
from dawnline.core.project.expressions import BUILT_INS, Moment, Name, Part, check_name, parse_expression


def parameter_values(node: Node, variables: Mapping[str, str], scheduled: int) -> dict[str, str]:
    """Built-ins, variables, then the node's params. Each may use, or override, those before it."""
    values = dict(_built_ins(scheduled, node.timezone))
    for name, text in (*variables.items(), *node.params.items()):
        value = _evaluate(text, values, scheduled, node.timezone)
        values.pop(name, None)  # an override takes its own place in the order
        values[name] = value
    return values


def instance_values(
    node: Node, variables: Mapping[str, str], scheduled: int, fixed: str | None
) -> dict[str, str]:
    """`fixed` is the JSON of those that its first attempt saw. Names added since take today's definition."""
    values = parameter_values(node, variables, scheduled)
    return {**values, **json.loads(fixed)} if fixed else values


def environment_values(node: Node, values: Mapping[str, str], scheduled: int) -> dict[str, str]:
    return {name: _evaluate(text, values, scheduled, node.timezone) for name, text in node.env.items()}


@lru_cache(maxsize=4096)
def _built_ins(scheduled: int, zone: str) -> Mapping[str, str]:
    return {name: _evaluate(text, {}, scheduled, zone) for name, text in BUILT_INS.items()}


def _evaluate(text: str, values: Mapping[str, str], scheduled: int, zone: str) -> str:
    def value_of(part: Part) -> str:
        if isinstance(part, Moment):
            return _format(part, scheduled, zone)
        if isinstance(part, Name):
            check_name(part, values)
            return values[part.name] if part.name in values else value_of(part.otherwise or "")
        return part

    return "".join(map(value_of, parse_expression(text)))


def _format(moment: Moment, scheduled: int, zone: str) -> str:
    when = local_time(scheduled, zone)
    if moment.from_business_date:
        when -= timedelta(days=1)
    # Arithmetic forgets which pass of a repeated hour this is, so it is done only when needed.
    if moment.months or moment.days:
        when = _add_months(when, moment.months) + timedelta(days=moment.days)
    if moment.seconds:
        when = local_time(when.timestamp() + moment.seconds, zone)
    return when.strftime(moment.layout)


def _add_months(when: datetime, months: int) -> datetime:
    year, month = divmod(when.year * 12 + when.month - 1 + months, 12)
    return when.replace(year=year, month=month + 1, day=min(when.day, monthrange(year, month + 1)[1]))
