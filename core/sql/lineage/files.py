"""Finds the lineage of a SQL file that belongs to no node, for the `lineage` command."""

from pathlib import Path

from dawnline.core.common.errors import Mistake
from dawnline.core.common.limits import SCRIPT_BYTES
from dawnline.core.common.mistakes import Mistakes, read_text
from dawnline.core.common.names import fold
from dawnline.core.interfaces.sql_dialect import SqlDialect
from dawnline.core.sql.lineage.namespace import Namespace
from dawnline.core.sql.lineage.result import Lineage, UnreadableSqlError
from dawnline.core.sql.lineage.script import read_lineage


def read_file(root: Path, file: str, dialect: SqlDialect, project: str | None) -> Lineage | Mistake:
    """Return the lineage of the file, or the mistake that prevents reading it."""
    report = Mistakes()
    text = read_text(root, file, report, most_bytes=SCRIPT_BYTES)
    if text is None:
        return report.mistakes[0]
    try:
        return read_lineage(text, dialect, Namespace(project and fold(project.strip())), {})
    except UnreadableSqlError as error:
        return Mistake(file, error.line, error.cause)
