"""Rewrites code so that it gets its parameters. DataWorks pastes their values over each `${name}`."""

import ast
import re
import warnings
from collections.abc import Mapping

from dawnline.core.common.env_references import NAME_MARK, parameter_names_in
from dawnline.core.common.shell_quotes import QUOTING
from dawnline.core.sql.dialects import find_dialect
from dawnline.core.sql.parameters import names_in


def for_sql(code: str, names: Mapping[str, str], dialect: str) -> tuple[str, list[str]]:
    """Return the SQL, and the names that are not parameters. Those stay text, as they do in DataWorks."""
    unknown = [name for name, _ in names_in(code, find_dialect(dialect)) if name not in names]

    def rewritten(mark: re.Match[str]) -> str:
        if mark[1] in names:
            return f"${{{names[mark[1]]}}}"
        needs_escape = mark[1] is None or mark[1] in unknown  # `$${`, or a name that is not a parameter
        return f"${mark[0]}" if needs_escape else mark[0]

    return NAME_MARK.sub(rewritten, code), list(dict.fromkeys(unknown))


def for_shell(code: str, names: Mapping[str, str]) -> str | None:
    """Make each parameter a shell variable. Return None if one is in a quoted here-document."""
    if any(names.keys() & parameter_names_in(each) for each in quoted_documents(code)):
        return None

    def rewritten(text: str, template: str) -> str:
        return NAME_MARK.sub(lambda mark: template % names[mark[1]] if mark[1] in names else mark[0], text)

    # The shell expands nothing in single quotes, so 'a${day}b' becomes 'a'"${day}"'b'.
    requoted = QUOTING.sub(
        lambda piece: rewritten(piece[0], "'\"${%s}\"'") if piece["single"] else piece[0], code
    )
    return rewritten(requoted, "${%s}")


def quoted_documents(script: str) -> list[str]:
    """Return the script's quoted here-documents, such as <<'END', in which the shell expands nothing."""
    return [piece[0] for piece in QUOTING.finditer(script) if re.match(r"""<<-?\s*['"\\]""", piece[0])]


def for_python(code: str, names: Mapping[str, str]) -> str | None:
    """Read each parameter from os.environ. Return None if one is outside plain strings and comments."""
    if not names.keys() & parameter_names_in(code):
        return code
    try:
        with warnings.catch_warnings(action="ignore"):
            module = ast.parse(code)
    except (SyntaxError, ValueError):
        return None
    if any(
        names.keys() & parameter_names_in(ast.unparse(node))
        for node in ast.walk(module)
        if _is_f_string_or_bytes(node)
    ):
        return None
    docstrings = {node.value for node in ast.walk(module) if isinstance(node, ast.Expr)}
    lines = code.encode(errors="backslashreplace").split(b"\n")  # the parser counts columns in bytes
    edits = []
    for node in ast.walk(module):
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in docstrings:
            # A string that holds a parameter gets `.replace("${day}", os.environ["day"])` after it.
            used = (name for name in dict.fromkeys(parameter_names_in(node.value)) if name in names)
            new_code = "".join(f""".replace("${{{name}}}", os.environ["{names[name]}"])""" for name in used)
            start = end = node.end_col_offset or 0
            # A string that is only a parameter is replaced with `os.environ["day"]`.
            only_parameter = NAME_MARK.fullmatch(node.value)
            if only_parameter and new_code and node.lineno == node.end_lineno:
                start = node.col_offset
                new_code = f'os.environ["{names[only_parameter[1]]}"]'
            if new_code:
                edits.append(((node.end_lineno or 1) - 1, start, end, new_code))
    # Edit from the end, so that each edit leaves the positions of the remaining ones valid.
    for line, start, end, new_code in sorted(edits, reverse=True):
        lines[line] = lines[line][:start] + new_code.encode() + lines[line][end:]
    if edits:
        first = next(each for each in module.body if not _must_be_first(each))
        first_line = min(each.lineno for each in (first, *getattr(first, "decorator_list", ())))
        lines.insert(first_line - 1, b"import os")
    return b"\n".join(lines).decode()


def _is_f_string_or_bytes(node: ast.AST) -> bool:
    return isinstance(node, ast.JoinedStr) or (
        isinstance(node, ast.Constant) and isinstance(node.value, bytes)
    )


def _must_be_first(statement: ast.stmt) -> bool:
    """Return whether `import os` must come after this statement: a docstring or a `__future__` import."""
    if isinstance(statement, ast.ImportFrom):
        return statement.module == "__future__"
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
