"""Finds each `${result:...}` in a node, and reports those that could never have a value."""

import re
from collections.abc import Iterator, Mapping

from dawnline.core.common.expressions import RESULT_PREFIX, ResultReference
from dawnline.core.common.mistakes import Mistakes, Place
from dawnline.core.common.names import fold
from dawnline.core.config.reading.flow_keys import valid_parts
from dawnline.core.config.reading.workflow_file import NodeDraft
from dawnline.core.interfaces.task_kind import task_kind
from dawnline.core.model.definitions import Node

_IN_SHELL = re.compile(r"(?<![$\\])\$\{result:(?P<node>[^:\s{}]+):[^\s{}]+\}")
_SETS_SHELL_VARIABLE = re.compile(r"\bresult\+?=|\b(?:read|for)\b[^\n;]*\sresult\b")


def result_references(draft: NodeDraft) -> Iterator[tuple[ResultReference, Place]]:
    """Yield each `${result:...}` of the node, with the place where it is written."""
    for path, text in _expressions(draft):
        if RESULT_PREFIX in text:
            for part in valid_parts(text):
                if isinstance(part, ResultReference):
                    yield part, draft.written.place(*path)


def check_result_references(
    drafts: Mapping[str, NodeDraft], nodes: Mapping[str, Node], report: Mistakes
) -> None:
    """Check the nodes, which must have their edges. An unknown node was reported when those were made."""
    by_folded_name = {fold(name): node for name, node in nodes.items()}
    for name, node in nodes.items():
        draft = drafts[name]
        _check_shell_command(draft, by_folded_name, report)
        if not node.reads_results:
            continue
        for reference, place in result_references(draft):
            is_own = reference.is_own(name)
            source = node if is_own else by_folded_name.get(fold(reference.node))
            if is_own and name not in node.previous:
                report.add(
                    place, f"{reference} is the node's own last result, which needs `previous: [self]`"
                )
            elif source and (why := _why_no_results(source, drafts[source.name])):
                add = report.add if reference.default is None else report.warn
                add(place, f"{reference}: {source.name!r} returns no results, because {why}")


def _expressions(draft: NodeDraft) -> Iterator[tuple[tuple[str, str | int], str]]:
    """Yield each text that may refer to a result, after the path of its key."""
    section = draft.section
    for name, text in section.params.items():
        yield ("params", name), text
    for name, text in section.env.items():
        yield ("env", name), text
    for position, text in enumerate(section.for_each or ()):
        yield ("for_each", position), text
    if section.when:
        yield ("when", "value"), section.when.value


def _why_no_results(node: Node, draft: NodeDraft) -> str | None:
    if node.task is None:
        return None if draft.task_keys else "it is a virtual node"  # A task may be missing after a mistake.
    if node.polling:
        return "it is a check"
    return task_kind(node.kind).why_no_results(node.task)


def _check_shell_command(draft: NodeDraft, nodes: Mapping[str, Node], report: Mistakes) -> None:
    """Report a reference in a shell command, where bash would silently make it empty text.

    `${result:0:8}` is also bash's way to take a part of the variable `result`. So the reference must name a
    node, and the task must have no such variable.
    """
    command = getattr(draft.section, "shell", None)
    if not command or RESULT_PREFIX not in command or _SETS_SHELL_VARIABLE.search(command):
        return
    if "result" in draft.section.params or "result" in draft.section.env:
        return
    for number, line in enumerate(command.split("\n"), 1):
        if line.lstrip().startswith("#"):
            continue
        for found in _IN_SHELL.finditer(line):
            if fold(found["node"]) in nodes or found["node"] == "self":
                cause = f'a shell command cannot read a result itself; add params: {{name: "{found[0]}"}}'
                report.add(draft.written.place_in_text("shell", number), f'{cause}, and write "$name" here')
