"""Computes the values of an instance's parameters. They keep `${env:NAME}` and `$${` as written."""

import json
from calendar import monthrange
from collections.abc import Container, Iterable, Mapping
from datetime import datetime, timedelta
from functools import lru_cache

from dawnline.core.common.expressions import (
    BUILT_INS,
    ITEM,
    DateExpression,
    NameExpression,
    Part,
    ResultReference,
    all_parts,
    check_name,
    parse_expression,
)
from dawnline.core.common.outside_data import mark_data
from dawnline.core.common.time_zones import local_time
from dawnline.core.model.definitions import Node
from dawnline.core.model.instance import Instance


def parameter_values(
    node: Node,
    variables: Mapping[str, str],
    scheduled: int,
    known: Mapping[str, str] | None = None,
    *,
    has_results: bool = False,
) -> dict[str, str]:
    """Return the built-ins, variables and params, in that order. Each may use or override earlier ones.

    A value in `known` wins over its definition. Without `has_results`, each `${result:...}` stays as text.
    """
    known = known or {}
    values = dict(_built_ins(scheduled, node.timezone))
    if node.for_each is not None:
        values[ITEM] = f"$${{{ITEM}}}"  # The loop itself has no item, so there the name stays as text.
    values.update(known)
    for name, text in (*variables.items(), *node.params.items()):
        value = known.get(name)
        if value is None:
            value = evaluate(text, values, scheduled, node.timezone, has_results=has_results)
        values.pop(name, None)  # so that an overridden name moves to the end of the order
        values[name] = value
    return values


def live_fixed_values(node: Node, variables: Mapping[str, str], instance: Instance) -> dict[str, str]:
    """Return the values that a first attempt would fix now: all that depend on no result and no item."""
    given = {name: mark_data(text) for name, text in instance.given_params.items()}
    values = parameter_values(node, variables, instance.scheduled, given)
    if not node.reads_results and node.for_each is None:
        return values
    changing = _changing_names(node, given)
    return {name: value for name, value in values.items() if name not in changing}


def fixed_values(node: Node, variables: Mapping[str, str], instance: Instance) -> dict[str, str]:
    """Return the values that the first attempt fixed. A name that was added later gets its live value."""
    live = live_fixed_values(node, variables, instance)
    return {**live, **json.loads(instance.values)} if instance.values else live


def instance_values(
    node: Node, variables: Mapping[str, str], instance: Instance, results: Mapping[str, str] | None = None
) -> dict[str, str]:
    """Return the values for an attempt. `results` is by `value_name`, or None if they are not read yet."""
    known = {**fixed_values(node, variables, instance), **(results or {})}
    if instance.item is not None:
        known[ITEM] = mark_data(instance.item)
    return parameter_values(node, variables, instance.scheduled, known, has_results=results is not None)


def environment_values(node: Node, values: Mapping[str, str], scheduled: int) -> dict[str, str]:
    """Return the node's `env`, with the parameter values, results and dates filled in."""
    return {name: evaluate(text, values, scheduled, node.timezone) for name, text in node.env.items()}


def results_needed(node: Node, texts: Iterable[str], fixed: Container[str]) -> list[ResultReference]:
    """Return the results that these expressions read, directly or through a param that is not `fixed`."""
    needed: dict[ResultReference, None] = {}
    unvisited = {name for name in node.params if name not in fixed}
    pending = list(texts)
    while pending:
        for part in all_parts(pending.pop(0)):
            if isinstance(part, ResultReference):
                needed[part] = None
            elif isinstance(part, NameExpression) and part.name in unvisited:
                unvisited.remove(part.name)
                pending.append(node.params[part.name])
    return list(needed)


def evaluate(
    text: str, values: Mapping[str, str], scheduled: int, zone: str, *, has_results: bool = True
) -> str:
    """Return the value of an expression. With `has_results`, a result that is not in `values` is missing."""

    def value_of(part: Part) -> str:
        if isinstance(part, str):
            return part
        if isinstance(part, DateExpression):
            return _format(part, scheduled, zone)
        if isinstance(part, NameExpression):
            check_name(part, values)
            return values[part.name] if part.name in values else value_of(part.otherwise or "")
        if part.value_name in values:
            return values[part.value_name]
        if has_results and part.default is not None:
            return evaluate(part.default, values, scheduled, zone)
        return str(part).replace("${", "$${")

    return "".join(map(value_of, parse_expression(text)))


def _changing_names(node: Node, given: Container[str]) -> set[str]:
    """Return the names whose values depend on a result or on the item. Each attempt computes them again."""
    changing = set() if node.for_each is None else {ITEM}
    for name, text in node.params.items():
        if name not in given and any(
            isinstance(part, ResultReference) or (isinstance(part, NameExpression) and part.name in changing)
            for part in parse_expression(text)
        ):
            changing.add(name)
    return changing


@lru_cache(maxsize=4096)
def _built_ins(scheduled: int, zone: str) -> Mapping[str, str]:
    return {name: evaluate(text, {}, scheduled, zone) for name, text in BUILT_INS.items()}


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
