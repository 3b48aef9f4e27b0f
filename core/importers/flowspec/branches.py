"""Converts a branch node to a Python task, which returns `yes` or `no` for each of its outputs.

A child that depends on an output gets a `when` on that result. DataWorks puts each `${name}` into the
condition as text, and then runs it as Python. The task reads the values from its environment instead, so
that they never become code.
"""

import ast
import re
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from dawnline.core.common.env_references import PARAMETER_PATTERN
from dawnline.core.common.errors import UsageError
from dawnline.core.importers.flowspec.control_nodes import parse_settings
from dawnline.core.importers.flowspec.edges import output_under
from dawnline.core.importers.flowspec.export_layout import SpecNode
from dawnline.core.importers.flowspec.fields import Fields

CHOSEN = "yes"
_MARKER = "dawnline_value_"  # While a condition is parsed, this and a number stand for each ${name}.
_QUOTED = re.compile(r"'[^']*'" r'|"[^"]*"')
_COMPARISONS = (ast.Eq, ast.NotEq, ast.Lt, ast.LtE, ast.Gt, ast.GtE)
_SCRIPT_START = '''\
"""Returns yes or no for each branch. The nodes of a branch read that result in their `when`."""

import os
import sys
'''
_READERS = {
    "number": """
def number(name):
    for convert in (int, float):
        try:
            return convert(os.environ[name])
        except ValueError:
            pass
    sys.exit(f"{name} should be a number, but it is {os.environ[name]!r}")
""",
    "unquoted": """
def unquoted(name):
    value = os.environ[name]
    has_quotes = len(value) > 1 and value[0] == value[-1] and value[0] in "'\\""
    return value[1:-1] if has_quotes else value
""",
}
_SCRIPT_END = """\
with open(os.environ["DAWNLINE_RESULT"], "a", encoding="utf-8") as results:
    for branch, is_chosen in branches.items():
        for file in (results, sys.stdout):
            print(f"{branch}={'yes' if is_chosen else 'no'}", file=file)
"""


@dataclass(frozen=True, slots=True)
class SpecBranch:
    """Holds one condition of a branch node, and the output that the children of that branch depend on."""

    condition: str
    output: str

    @property
    def result(self) -> str:
        return re.sub(r"\W|^(?=\d)", "_", self.output)


def read_branches(node: SpecNode, code: str, project: str) -> list[SpecBranch]:
    """Return the branches, from the key `branch` or else from the JSON in the script."""
    entries = node.fields.part("branch").parts("branches")
    if not entries:
        entries = Fields({"branches": parse_settings(code)}).parts("branches")
    branches = []
    for entry in entries:
        output = output_under(node, entry, "output" if "output" in entry.raw else "nodeoutput", project)
        branches.append(SpecBranch(entry.text("when", "condition"), output))
    if not branches or not all(branch.output for branch in branches):
        raise UsageError("the export does not name the output of each branch")
    return branches


def parameters_text(branches: Sequence[SpecBranch]) -> str:
    """Return a text that names each parameter of the conditions as `${name}`. They may say only `name`."""
    conditions = " ".join(branch.condition for branch in branches)
    bare_text = _QUOTED.sub(" ", PARAMETER_PATTERN.sub(" ", conditions))
    return conditions + re.sub(r"[^\W\d]\w*", r"${\g<0>}", bare_text)


def branch_script(branches: Sequence[SpecBranch], names: Mapping[str, str]) -> str:
    """Return the task's code. Raise UsageError if a condition could get another meaning."""
    lines = [
        f"    {branch.result!r}: {_ConditionWriter(branch.condition, names).write()},\n"
        for branch in branches
    ]
    if len({branch.result for branch in branches}) < len(branches):
        raise UsageError("two of its branches have the same output")
    conditions = "".join(lines)
    readers = [f"\n{code}" for name, code in _READERS.items() if f"{name}(" in conditions]
    return f"{_SCRIPT_START}{''.join(readers)}\n\nbranches = {{\n{conditions}}}\n{_SCRIPT_END}"


class _ConditionWriter:
    """Rewrites comparisons of a parameter with constants, and their `and`, `or` and `not`."""

    def __init__(self, condition: str, names: Mapping[str, str]) -> None:
        self._condition = condition
        self._names = names  # the Dawnline name of each parameter
        self._marked: dict[str, str] = {}  # the parameter that each marker stands for

    def write(self) -> str:
        text = PARAMETER_PATTERN.sub(self._mark, self._condition)
        text = re.sub(f"({_QUOTED.pattern})|<>", lambda found: found[1] or "!=", text)  # Python 2 has <>.
        try:
            with warnings.catch_warnings(action="ignore"):
                return ast.unparse(self._test(ast.parse(text, mode="eval").body))
        except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
            raise UsageError(
                f"its condition {self._condition!r} does not simply compare a parameter with a text or number"
            ) from None

    def _mark(self, found: re.Match[str]) -> str:
        marker = f"{_MARKER}{len(self._marked)}"
        self._marked[marker] = found[1] or ""
        return marker

    def _test(self, tree: ast.expr) -> ast.expr:
        """Return the rewritten test. Raise ValueError if it has any other form."""
        match tree:
            case ast.Constant(value=bool()):
                return tree
            case ast.BoolOp():
                return ast.BoolOp(tree.op, [self._test(each) for each in tree.values])
            case ast.UnaryOp(op=ast.Not()):
                return ast.UnaryOp(tree.op, self._test(tree.operand))
            case ast.Compare(
                ops=[ast.In() | ast.NotIn()], comparators=[ast.List(elts=items) | ast.Tuple(elts=items)]
            ):
                return ast.Compare(self._value(tree.left, items), tree.ops, tree.comparators)
            case ast.Compare(ops=[operator], comparators=[right]):
                if not isinstance(operator, _COMPARISONS):
                    raise ValueError
                if self._parameter_in(tree.left):
                    return ast.Compare(self._value(tree.left, [right]), tree.ops, [right])
                return ast.Compare(tree.left, tree.ops, [self._value(right, [tree.left])])
        raise ValueError

    def _parameter_in(self, tree: ast.expr) -> str | None:
        """Return the name in `${name}`, in `'${name}'` or in a bare `name`."""
        if isinstance(tree, ast.Name):
            return self._marked.get(tree.id, tree.id)
        if isinstance(tree, ast.Constant) and isinstance(tree.value, str):
            return self._marked.get(tree.value)
        return None

    def _value(self, tree: ast.expr, constants: Sequence[ast.expr]) -> ast.expr:
        """Return the code that reads a parameter, as the type of the constants that it is compared with."""
        parameter = self._parameter_in(tree)
        if parameter is None or any(_MARKER in ast.unparse(each) for each in constants):
            raise ValueError
        types = {type(ast.literal_eval(each)) for each in constants}
        if parameter not in self._names:
            raise UsageError(f"it has no parameter {parameter!r} for its condition {self._condition!r}")
        name = self._names[parameter]
        is_quoted = isinstance(tree, ast.Constant)
        if types == {str}:
            code = f"os.environ[{name!r}]" if is_quoted else f"unquoted({name!r})"
        elif types and types <= {int, float} and not is_quoted:
            code = f"number({name!r})"
        else:
            raise ValueError
        return ast.parse(code, mode="eval").body
