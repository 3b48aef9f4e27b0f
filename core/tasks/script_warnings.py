"""Finds scripts that are valid, but do less than their author thinks. Several task kinds use this."""

import re

from dawnline.core.common.mistakes import Mistakes
from dawnline.core.common.yaml_tree import YamlMapping
from dawnline.core.interfaces.sql_dialect import SqlDialect
from dawnline.core.sql.lexer import without_comments_and_quotes

_CODE_LINE = re.compile(r"^[^\S\n]*[^#\s]", re.MULTILINE)  # a line whose first visible character is not #


def has_code(script: str) -> bool:
    """Return whether a shell or Python script has a line that is not blank or a comment."""
    return _CODE_LINE.search(script) is not None


def warn_about_joined_comment(written: YamlMapping, key: str, dialect: SqlDialect, report: Mistakes) -> None:
    """Warn if YAML has joined the lines of some SQL, so that a comment hides the next line."""
    if key not in written:
        return
    for line, _ in written.sources[key].joined_lines:
        # Add a word, and see whether a comment hides it. `bare_code` writes a string as " ' ".
        if not without_comments_and_quotes(f"{line} next", dialect).endswith(("next", "' ")):
            report.warn(
                written.place(key),
                f"YAML joins the lines under `{key}:` with spaces, so a comment hides the SQL after it;"
                f" write `{key}: |` to keep the lines",
            )
            return
