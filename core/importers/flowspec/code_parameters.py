"""Rewrites a DataWorks node's SQL, shell or Python code so that it gets its parameters from Dawnline.

DataWorks replaces each `${name}` in the code with text. Dawnline passes environment variables to shell
and Python. In each function, `names` maps a parameter's name in DataWorks to its name in Dawnline.
"""

import ast
import re
import warnings
from collections.abc import Mapping

from dawnline.core.common.env_references import PARAMETER_PATTERN, parameter_names_in
from dawnline.core.common.shell_quotes import QUOTING
from dawnline.core.sql.dialects import find_dialect
from dawnline.core.sql.parameters import names_in


def for_sql(code: str, names: Mapping[str, str], dialect: str) -> tuple[str, list[str]]:
    """Return the SQL, and each `${name}` that is not a parameter. It stays text, as in DataWorks."""
    unknown = [name for name, _ in names_in(code, find_dialect(dialect)) if name not in names]

    def rewritten(found: re.Match[str]) -> str:
        if found[1] in names:
            return f"${{{names[found[1]]}}}"
        needs_escape = found[1] is None or found[1] in unknown  # `$${`, or a name that is not a parameter
        return f"${found[0]}" if needs_escape else found[0]

    return PARAMETER_PATTERN.sub(rewritten, code), list(dict.fromkeys(unknown))


def for_shell(code: str, names: Mapping[str, str]) -> str | None:
    """Make each parameter a shell variable. Return None if one is in a quoted here-document."""
    if any(names.keys() & parameter_names_in(each) for each in quoted_here_documents(code)):
        return None

    def rewritten(text: str, template: str) -> str:
        return PARAMETER_PATTERN.sub(
            lambda found: template % names[found[1]] if found[1] in names else found[0], text
        )

    # The shell expands nothing in single quotes, so 'a${day}b' becomes 'a'"${day}"'b'.
    requoted = QUOTING.sub(
        lambda piece: rewritten(piece[0], "'\"${%s}\"'") if piece["single"] else piece[0], code
    )
    return rewritten(requoted, "${%s}")


def quoted_here_documents(script: str) -> list[str]:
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
    for node in ast.walk(module):
        if _is_f_string_or_bytes(node) and names.keys() & parameter_names_in(ast.unparse(node)):
            return None
    docstrings = {node.value for node in ast.walk(module) if isinstance(node, ast.Expr)}
    lines = code.encode(errors="backslashreplace").split(b"\n")  # the parser counts columns in bytes
    edits = []  # Each is a line's index, the start and end of the text to replace, and the new code.
    for node in ast.walk(module):
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in docstrings:
            # A string that holds a parameter gets `.replace("${day}", os.environ["day"])` after it.
            used = (name for name in dict.fromkeys(parameter_names_in(node.value)) if name in names)
            new_code = "".join(f""".replace("${{{name}}}", os.environ["{names[name]}"])""" for name in used)
            start = end = node.end_col_offset or 0
            # A string that is only a parameter is replaced with `os.environ["day"]`.
            only_parameter = PARAMETER_PATTERN.fullmatch(node.value)
            if only_parameter and new_code and node.lineno == node.end_lineno:
                start = node.col_offset
                new_code = f'os.environ["{names[only_parameter[1]]}"]'
            if new_code:
                edits.append(((node.end_lineno or 1) - 1, start, end, new_code))
    # Edit from the end, so that each edit leaves the positions of the remaining ones valid.
    for line, start, end, new_code in sorted(edits, reverse=True):
        lines[line] = lines[line][:start] + new_code.encode() + lines[line][end:]
    if edits:  # The new code needs `import os`.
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
