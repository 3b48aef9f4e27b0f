"""DataWorks pastes a parameter's value over each `${name}` in the code. These get the same values there."""

import ast
import re
import warnings
from collections.abc import Mapping

from dawnline.core.project.references import NAME_MARK, names_of
from dawnline.core.project.shell_text import QUOTING
from dawnline.core.project.sql_text import names_in


def for_sql(code: str, names: Mapping[str, str], dialect: str) -> tuple[str, list[str]]:
    """With the marks that no parameter fills. They stay text, as they do in DataWorks."""
    unknown = [name for name, _ in names_in(code, dialect) if name not in names]

    def respelt(mark: re.Match[str]) -> str:
        if mark[1] in names:
            return f"${{{names[mark[1]]}}}"
        return f"${mark[0]}" if mark[1] is None or mark[1] in unknown else mark[0]

    return NAME_MARK.sub(respelt, code), list(dict.fromkeys(unknown))


def for_shell(code: str, names: Mapping[str, str]) -> str | None:
    """The parameters are variables. None if one is in a quoted here-document, where no shell expands it."""
    if any(names.keys() & names_of(each) for each in quoted_documents(code)):
        return None

    def respelt(text: str, form: str) -> str:
        return NAME_MARK.sub(lambda mark: form % names[mark[1]] if mark[1] in names else mark[0], text)

    reopened = QUOTING.sub(
        lambda piece: respelt(piece[0], "'\"${%s}\"'") if piece["single"] else piece[0], code
    )
    return respelt(reopened, "${%s}")


def quoted_documents(script: str) -> list[str]:
    return [piece[0] for piece in QUOTING.finditer(script) if re.match(r"""<<-?\s*['"\\]""", piece[0])]


def for_python(code: str, names: Mapping[str, str]) -> str | None:
    """None if there is a mark anywhere but in a plain string or a comment."""
    if not names.keys() & names_of(code):
        return code
    try:
        with warnings.catch_warnings(action="ignore"):
            module = ast.parse(code)
    except (SyntaxError, ValueError):
        return None
    if any(names.keys() & names_of(ast.unparse(node)) for node in ast.walk(module) if _is_not_plain(node)):
        return None
    documenting = {node.value for node in ast.walk(module) if isinstance(node, ast.Expr)}
    lines = code.encode(errors="backslashreplace").split(b"\n")  # the parser counts columns in bytes
    insertions = []
    for node in ast.walk(module):
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in documenting:
            marks = (name for name in dict.fromkeys(names_of(node.value)) if name in names)
            calls = "".join(f""".replace("${{{name}}}", os.environ["{names[name]}"])""" for name in marks)
            start = end = node.end_col_offset or 0
            whole = NAME_MARK.fullmatch(node.value)
            if whole and calls and node.lineno == node.end_lineno:
                start, calls = node.col_offset, f'os.environ["{names[whole[1]]}"]'
            insertions += [((node.end_lineno or 1) - 1, start, end, calls)] * bool(calls)
    for line, start, end, calls in sorted(insertions, reverse=True):
        lines[line] = lines[line][:start] + calls.encode() + lines[line][end:]
    if insertions:
        first = next(each for each in module.body if not _must_be_first(each))
        lines.insert(
            min(each.lineno for each in (first, *getattr(first, "decorator_list", ()))) - 1, b"import os"
        )
    return b"\n".join(lines).decode()


def _is_not_plain(node: ast.AST) -> bool:
    return isinstance(node, ast.JoinedStr) or (
        isinstance(node, ast.Constant) and isinstance(node.value, bytes)
    )


def _must_be_first(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.ImportFrom):
        return statement.module == "__future__"
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
