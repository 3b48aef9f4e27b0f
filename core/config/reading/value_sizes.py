"""Refuses parameters and `env` values that are too large to be passed to a task's process."""

from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from functools import lru_cache

from dawnline.core.common.errors import UsageError
from dawnline.core.common.expressions import (
    BUILT_INS,
    DateExpression,
    NameExpression,
    Part,
    ResultReference,
    parse_expression,
)
from dawnline.core.common.limits import PROCESS_TOTAL_BYTES, PROCESS_VALUE_BYTES
from dawnline.core.common.mistakes import Mistakes
from dawnline.core.config.files import SETTINGS_FILE
from dawnline.core.config.reading.workflow_file import NodeDraft
from dawnline.core.model.definitions import Node

_ANY_TIME = datetime(2000, 1, 1, tzinfo=UTC)  # every date has the same length in a given format
_BYTES_PER_ENTRY = 9  # Linux also counts a pointer and a closing NUL for each value
_ADVICE = "put the data in a file, and pass the file's name"


def check_value_sizes(draft: NodeDraft, node: Node, variables: Mapping[str, str], report: Mistakes) -> None:
    """Check the values that the node's process would get. Checks and virtual nodes have no process."""
    if not node.takes_slot:
        return
    parameter_sizes = _with_sizes(_sizes_of_variables(tuple(variables.items())), node.params.items())
    environment_sizes = parameter_sizes | {
        name: _size_of(text, parameter_sizes) for name, text in node.env.items()
    }
    # Each parameter is passed twice: in the environment, and as an argument.
    total = sum(parameter_sizes[name] + _BYTES_PER_ENTRY for name in node.params)
    for name, size in environment_sizes.items():
        max_size = PROCESS_VALUE_BYTES - len(f"{name}=")
        if size > max_size:
            cause = f"its value has {size:,} bytes, but a task can be given at most {max_size:,}; {_ADVICE}"
            _refuse_value(draft, node, name, cause, report)
            return
        total += len(f"{name}=") + size + _BYTES_PER_ENTRY
    if total > PROCESS_TOTAL_BYTES:
        report.add(
            draft.place,
            f"the variables, params and env of {node.name} need {total:,} bytes together (params count"
            f" twice), but a task can be given at most {PROCESS_TOTAL_BYTES:,}; {_ADVICE}",
        )


def _refuse_value(draft: NodeDraft, node: Node, name: str, cause: str, report: Mistakes) -> None:
    """Report a value that is too large, at the place where it is defined."""
    for key, names in (("env", node.env), ("params", node.params)):
        if name in names:
            report.add(draft.written.place(key, name), f"{key}.{name}: {cause}")
            return
    # Every other task gets this variable too, so one message is enough.
    report.stop(draft.place, f"{node.name} gets variables.{name} from {SETTINGS_FILE}: {cause}")


@lru_cache(maxsize=1)
def _sizes_of_variables(variables: tuple[tuple[str, str], ...]) -> Mapping[str, int]:
    return _with_sizes({}, (*BUILT_INS.items(), *variables))


def _with_sizes(known: Mapping[str, int], values: Iterable[tuple[str, str]]) -> dict[str, int]:
    """Return `known` plus the size of each of `values`. A value may refer to the names before it."""
    sizes = dict(known)
    for name, text in values:
        sizes[name] = _size_of(text, sizes)
    return sizes


def _size_of(text: str, known: Mapping[str, int]) -> int:
    """Return the bytes in a value when its names are filled in. `${env:NAME}` counts as it is written."""
    try:
        parts = parse_expression(text)
    except UsageError:  # this mistake is reported where the expression is checked
        return 0
    return sum(_size_of_part(part, known) for part in parts)


def _size_of_part(part: Part, known: Mapping[str, int]) -> int:
    if isinstance(part, NameExpression):
        return known[part.name] if part.name in known else _size_of_part(part.otherwise or "", known)
    if isinstance(part, ResultReference):
        return 0  # Its size is checked when the task starts.
    text = _ANY_TIME.strftime(part.layout) if isinstance(part, DateExpression) else part
    return len(text.encode(errors="replace"))
