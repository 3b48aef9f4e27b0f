"""Builds a `Job` from the project's files, with no state, for the commands that try one node."""

import re
import time
from collections.abc import Callable, Container, Mapping, Sequence
from datetime import date
from pathlib import Path

from dawnline.core.common.env_references import for_display
from dawnline.core.common.errors import UsageError
from dawnline.core.common.expressions import ITEM, ResultReference
from dawnline.core.common.names import find_node, fold, unknown_name_message
from dawnline.core.common.outside_data import mark_data
from dawnline.core.common.time_zones import day_of
from dawnline.core.model.definitions import Node, Project
from dawnline.core.model.ids import InstanceReference, instance_id, item_id, parse_reference, split_item_id
from dawnline.core.model.job import Job
from dawnline.core.scheduling.parameters import evaluate, parameter_values, results_needed
from dawnline.core.scheduling.timetable import Timetable

_TIME_ALONE = re.compile(r"@(?=\d\d?:)")  # matches the `@` in `load@05:00`, which has a time but no day


def job_to_test(
    root: Path,
    project: Project,
    text: str,
    choose_day: Callable[[date], date | None],
    item: str | None = None,
    results: Sequence[str] = (),
) -> Job:
    """Return the job that `text` names. It is `node`, `node@05:00` or an instance's id.

    `choose_day` is given today's date in the node's zone, and returns the day that the user asked for.
    `item` is the value for a loop. Each of `results` is `NODE:NAME=VALUE`, and stands in for a stored result.
    """
    text, item_in_id = split_item_id(text)
    node = project.nodes[find_node(project.nodes, text.strip().partition("@")[0])]
    today = day_of(time.time(), node.timezone)
    chosen = choose_day(today)
    reference = parse_reference(_TIME_ALONE.sub(f"@{chosen or today}T", text))
    if chosen and reference.day not in (None, chosen):
        raise UsageError(f"{text} is not on {chosen}: give the day once")
    day = reference.day or chosen or today
    instants = Timetable(project.nodes).times(node.name, day).instants
    wanted = InstanceReference(node.name, day, reference.clock)
    scheduled = next((instant for instant in instants if wanted.matches(instant, node.timezone)), None)
    if scheduled is None:
        raise UsageError(f"{text} matches no instance on {day}; the node's schedule is {node.schedule.text}")
    variables = project.settings.variables
    instance = instance_id(node.name, scheduled, node.timezone)
    known = _given_results(node, results)
    if item is None:
        item = item_in_id
    if node.for_each is not None:
        if item is None:
            item = _first_item(node, variables, scheduled, known)
        known[ITEM] = mark_data(item)
        instance = item_id(instance, item)
    elif item is not None:
        raise UsageError(f"{node.name} has no for_each, so it has no items")
    _require_results(node, [*node.params.values(), *node.env.values()], known)
    values = parameter_values(node, variables, scheduled, known, has_results=True)
    return Job(root.absolute(), project.settings, node, instance, scheduled, 1, values)


def _given_results(node: Node, given: Sequence[str]) -> dict[str, str]:
    """Return the results that the user gave, marked as data, by `value_name`."""
    texts = [*node.params.values(), *node.expressions_outside_params]
    references = results_needed(node, texts, fixed=())
    found = {}
    for text in given:
        written, equals_sign, value = text.partition("=")
        source, colon, name = written.strip().partition(":")
        if not (colon and equals_sign):
            raise UsageError("write a result as --result NODE:NAME=VALUE")
        wanted = ResultReference(source, name)
        matches = [each for each in references if _is_same_result(each, wanted, node.name)]
        if not matches:
            known = dict.fromkeys(f"{each.node}:{each.name}" for each in references)
            raise UsageError(f"{node.name}: {unknown_name_message('result', written, known)}")
        if matches[0].value_name in found:
            raise UsageError(f"--result {written} is given twice; give one value")
        found.update({each.value_name: mark_data(value) for each in matches})
    return found


def _is_same_result(first: ResultReference, second: ResultReference, reader: str) -> bool:
    is_same_node = fold(first.node) == fold(second.node) or (first.is_own(reader) and second.is_own(reader))
    return is_same_node and first.name == second.name


def _require_results(node: Node, texts: Sequence[str], known: Container[str]) -> None:
    for reference in results_needed(node, texts, fixed=()):
        if reference.default is None and reference.value_name not in known:
            raise UsageError(
                f"{node.name} reads {reference}, but this command uses no stored results;"
                f" give a value with --result {reference.node}:{reference.name}=VALUE"
            )


def _first_item(node: Node, variables: Mapping[str, str], scheduled: int, known: Mapping[str, str]) -> str:
    """Return the first value of the node's list. Raise UsageError if that is not known from the files."""
    values = parameter_values(node, variables, scheduled, known, has_results=True)
    for text in node.for_each or ():
        needed = results_needed(node, [text], fixed=())
        if any(each.default is None and each.value_name not in known for each in needed):
            break
        if item := for_display(evaluate(text, values, scheduled, node.timezone)):
            return item
    raise UsageError(f"{node.name} runs once for each item; choose one with --item VALUE")
