"""Reads an assignment node, and says which result holds each part of its value.

The value of a shell or Python assignment is its last printed line. The import copies last_line.py into the
project to return it. The value of a SQL assignment is the rows of its last query.
"""

import ast
import re
import warnings
from contextlib import suppress
from dataclasses import dataclass

from sqlglot import Dialect, exp
from sqlglot.errors import SqlglotError
from sqlglot.tokenizer_core import Token, TokenType

from dawnline.core.common.env_references import PARAMETER_PATTERN
from dawnline.core.common.errors import UsageError
from dawnline.core.importers.flowspec.code_files import Code
from dawnline.core.importers.flowspec.control_nodes import parse_settings
from dawnline.core.importers.flowspec.export_layout import SpecNode
from dawnline.core.importers.flowspec.fields import Fields
from dawnline.core.importers.flowspec.node_types import NodeType, type_of_language
from dawnline.core.importers.source_text import with_lf

OUTPUTS = "outputs"  # DataWorks gives this name to an assignment's value.
_PRINT_STATEMENT = re.compile(r"(?m)^([ \t]*)print[ \t]+([^(>\s].*(?<![,\s]))[ \t]*$")  # print "a,b"
_SQLGLOT_DIALECTS = {"maxcompute": "hive", "mysql": "mysql", "postgres": "postgres"}


@dataclass(frozen=True, slots=True)
class Assignment:
    """Holds an assignment's code. For SQL, `columns` has the name of each column, or "" if it has none."""

    type: NodeType
    code: Code
    columns: tuple[str, ...] = ()

    def result_at(self, indexes: list[int]) -> str | None:
        """Return the name of the result for `${name}`, `${name[1]}` or `${name[0][1]}`, if there is one."""
        if self.type.task_kind != "sql":
            if len(indexes) > 1:
                return None
            return f"item_{indexes[0]}" if indexes else OUTPUTS
        if indexes in ([], [0]):
            return self.list_result
        # Only the first row can be read. If the query returns more rows, the reader fails and says so.
        if len(indexes) == 2 and indexes[0] == 0 and indexes[1] < len(self.columns):
            return self.columns[indexes[1]] or None
        return None

    @property
    def list_result(self) -> str | None:
        """The name of the result that a loop can run over. Rows of several columns have none."""
        if self.type.task_kind != "sql":
            return "items"
        if len(self.columns) != 1:
            return None
        return self.columns[0] or None


def read_assignment(node: SpecNode, code: Code) -> Assignment:
    """Return the assignment. Raise UsageError if Dawnline cannot run it."""
    language = node.fields.part("script").word("language")
    text = code.text
    with suppress(UsageError):  # Some exports wrap the code in JSON. The others have the code itself.
        wrapper = parse_settings(text)
        if isinstance(wrapper, dict):
            language = Fields(wrapper).word("language") or language
            text = with_lf(Fields(wrapper).verbatim("content"))
    node_type = type_of_language(node, language or code.extension.removeprefix("."))
    if not text.strip():
        raise UsageError("its code is not in the export")
    if node_type.task_kind is None:
        raise UsageError("its language is not shell, Python or a SQL that Dawnline can run")
    columns: tuple[str, ...] = ()
    if node_type.task_kind == "python":
        text = _as_python_3(text)
    elif node_type.task_kind == "sql":
        text, columns = _with_column_names(text, node_type.connection_type)
    return Assignment(node_type, Code(text, node_type.extension or ""), columns)


def _as_python_3(code: str) -> str:
    """Add brackets to simple print statements, because DataWorks runs assignments in Python 2."""
    converted = _PRINT_STATEMENT.sub(r"\1print(\2)", code)
    for text in (code, converted):
        with suppress(SyntaxError, ValueError), warnings.catch_warnings(action="ignore"):
            module = ast.parse(PARAMETER_PATTERN.sub("0", text))
            if any(isinstance(each, ast.Div) for each in ast.walk(module)):
                raise UsageError("its code divides with /, which gives other values in Python 2 and 3")
            return text
    raise UsageError("its code is not valid in Python 3")


def _with_column_names(code: str, connection_type: str) -> tuple[str, tuple[str, ...]]:
    """Return the SQL and the columns of its last query. The last column gets a name if it has none."""
    dialect = Dialect.get_or_raise(_SQLGLOT_DIALECTS.get(connection_type))
    masked = PARAMETER_PATTERN.sub(lambda found: "0" * len(found[0]), code)  # The positions stay the same.
    try:
        tokens = _last_statement(dialect.tokenize(masked))
        query = dialect.parser().parse(tokens, masked)[0] if tokens else None
    except SqlglotError:
        return code, ()
    if not isinstance(query, exp.Query) or query.is_star:
        return code, ()
    names = [each.output_name if isinstance(each, exp.Alias | exp.Column) else "" for each in query.selects]
    if names and not names[-1] and OUTPUTS not in names and (end := _end_of_select_list(tokens)):
        code = f"{code[:end]} as {OUTPUTS}{code[end:]}"
        names[-1] = OUTPUTS
    return code, tuple(name.lower() if name.isidentifier() else "" for name in names)


def _last_statement(tokens: list[Token]) -> list[Token]:
    statements: list[list[Token]] = [[]]
    for token in tokens:
        if token.token_type is TokenType.SEMICOLON:
            statements.append([])
        else:
            statements[-1].append(token)
    return next((each for each in reversed(statements) if each), [])


def _end_of_select_list(tokens: list[Token]) -> int | None:
    """Return the position after the last column of the outer `select`, or None if there is no such query."""
    endings = (TokenType.FROM, TokenType.UNION, TokenType.WHERE, TokenType.LIMIT, TokenType.ORDER_BY)
    depth = 0
    end = None
    for token in tokens:
        kind = token.token_type
        if kind is TokenType.L_PAREN:
            depth += 1
        elif kind is TokenType.R_PAREN:
            depth -= 1
        if end and depth == 0 and kind in endings:
            break
        if end or (depth == 0 and kind is TokenType.SELECT):
            end = token.end + 1
    return end
