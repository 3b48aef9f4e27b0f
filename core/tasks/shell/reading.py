"""Reads a node's `shell`, and warns about a script that does less than its author thinks."""

import re

from dawnline.core.common.env_references import check_references
from dawnline.core.common.errors import UsageError
from dawnline.core.config.reading.task_reader import TaskReader
from dawnline.core.tasks.script_warnings import has_code
from dawnline.core.tasks.shell.definition import ShellTask

_ENDS_WITH_OPERATOR = re.compile(r"(?:[;&|({]|\b(?:do|then|else))$")
_STARTS_WITH_OPERATOR = re.compile(r"[;&|<>]|\d>")
_COMMON_COMMAND = re.compile(
    r"(?:\./\S+|cd|echo|export|source|set|test|exit|mkdir|rm|cp|mv|cat|touch|sleep|python3?|bash|sh|curl|psql)(?:\s|$)"
)


class ShellReader(TaskReader[str, ShellTask]):
    """Makes a ShellTask from the text of a command."""

    def read(self) -> ShellTask:
        self._warn_about_joined_lines()
        try:
            check_references(self.keys)
        except UsageError as error:
            self.report.warn(self.place(), f"the task will fail: {error}")
        if not has_code(self.keys):
            self.warn_does_nothing(self.place(), "the shell script has no command")
        return ShellTask(self.keys)

    def _warn_about_joined_lines(self) -> None:
        """Warn if YAML has joined lines that the author probably meant as separate commands."""
        source = self.draft.written.sources["shell"]
        for line, next_line in source.joined_lines:
            if _ENDS_WITH_OPERATOR.search(line) or _STARTS_WITH_OPERATOR.match(next_line):
                continue
            # With `>` the author has asked for one line, which is how a long command is often written.
            is_broken = line.endswith("\\") or line.startswith("#") or " #" in line
            is_new_command = _COMMON_COMMAND.match(next_line) or next_line.split()[0] == self.keys.split()[0]
            if source.style != ">" or is_broken or is_new_command:
                text = (
                    "YAML joins the lines under `shell:` with spaces, so they run as one command;"
                    " write `shell: |` to keep the lines"
                )
                if source.style != ">":
                    text += ", or `shell: >` for one long command"
                self.report.warn(self.place(), text)
                return
