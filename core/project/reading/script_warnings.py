"""Warnings about scripts that are valid, but do less than their author thinks."""

import re

from dawnline.core.project.definitions import CheckTask, PythonTask, ShellTask, SqlTask, Task
from dawnline.core.project.reading.settings_file import Scope
from dawnline.core.project.reading.workflow_file import Draft
from dawnline.core.project.report import Place, Report
from dawnline.core.project.sql_text import bare_code
from dawnline.core.project.yaml_tree import Keys

_CODE_LINE = re.compile(r"^[^\S\n]*[^#\s]", re.MULTILINE)  # in shell or Python
_ENDS_WITH_OPERATOR = re.compile(r"(?:[;&|({]|\b(?:do|then|else))$")
_STARTS_WITH_OPERATOR = re.compile(r"[;&|<>]|\d>")
_COMMON_COMMAND = re.compile(
    r"(?:\./\S+|cd|echo|export|source|set|test|exit|mkdir|rm|cp|mv|cat|touch|sleep|python3?|bash|sh|curl|psql)(?:\s|$)"
)


def warn_about_script(draft: Draft, task: Task | None, scope: Scope, report: Report) -> None:
    written = draft.written
    empty: tuple[Place, str] | None = None
    if isinstance(task, ShellTask):
        _warn_about_joined_commands(written, report)
        if not _CODE_LINE.search(task.command):
            empty = written.place("shell"), "the shell script has no command"
    elif isinstance(task, PythonTask) and not _CODE_LINE.search(task.text):
        empty = written.place("python"), f"{task.file} is empty or has only comments"
    elif isinstance(task, SqlTask):
        dialect = scope.settings.connections[task.connection].type
        _warn_about_joined_comment(written["sql"], "text", dialect, report)
        if not bare_code(task.text, dialect).replace(";", "").strip():
            place = written.place("sql", "file" if task.file else "text")
            empty = place, f"{task.file or 'the SQL'} is empty or has only comments"
    elif isinstance(task, CheckTask) and task.connection and task.sql:
        _warn_about_joined_comment(
            written["check"], "sql", scope.settings.connections[task.connection].type, report
        )
    if empty:
        place, cause = empty
        report.warn(place, f"{cause}, so {draft.name!r} does nothing and succeeds")


def _warn_about_joined_commands(written: Keys, report: Report) -> None:
    source = written.sources["shell"]
    for line, next_line in source.joined_lines:
        if _ENDS_WITH_OPERATOR.search(line) or _STARTS_WITH_OPERATOR.match(next_line):
            continue
        # With `>` the author has asked for one line, which is how a long command is often written.
        is_broken = line.endswith("\\") or line.startswith("#") or " #" in line
        is_new_command = (
            _COMMON_COMMAND.match(next_line) or next_line.split()[0] == written["shell"].split()[0]
        )
        if source.style != ">" or is_broken or is_new_command:
            text = (
                "YAML joins the lines under `shell:` with spaces, so they run as one command;"
                " write `shell: |` to keep the lines"
            )
            if source.style != ">":
                text += ", or `shell: >` for one long command"
            report.warn(written.place("shell"), text)
            return


def _warn_about_joined_comment(written: Keys, key: str, dialect: str, report: Report) -> None:
    for line, _ in written.sources[key].joined_lines if key in written else ():
        if not bare_code(f"{line} next", dialect).endswith(("next", "' ")):
            report.warn(
                written.place(key),
                f"YAML joins the lines under `{key}:` with spaces, so a comment hides the SQL after it;"
                f" write `{key}: |` to keep the lines",
            )
            return
