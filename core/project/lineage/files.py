"""The lineage of a SQL file that belongs to no node."""

from pathlib import Path

from dawnline.core.errors import Mistake
from dawnline.core.project.limits import SCRIPT_BYTES
from dawnline.core.project.lineage.namespace import Namespace
from dawnline.core.project.lineage.result import Lineage, UnreadableSqlError
from dawnline.core.project.lineage.script import read_lineage
from dawnline.core.project.names import fold
from dawnline.core.project.report import Report, read_text


def read_file(root: Path, file: str, dialect: str, project: str | None) -> Lineage | Mistake:
    report = Report()
    text = read_text(root, file, report, most_bytes=SCRIPT_BYTES)
    if text is None:
        return report.mistakes[0]
    try:
        return read_lineage(text, dialect, Namespace(project and fold(project.strip())), {})
    except UnreadableSqlError as error:
        return Mistake(file, error.line, error.cause)
