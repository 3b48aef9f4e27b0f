"""Turns a node's `python` key into its definition, and warns if the task cannot do its work."""

import os

from dawnline.core.common.errors import DawnlineError
from dawnline.core.config.reading.task_reader import TaskReader
from dawnline.core.tasks.python.definition import PythonTask
from dawnline.core.tasks.python.interpreters import find_interpreter
from dawnline.core.tasks.script_warnings import has_code


class PythonReader(TaskReader[str, PythonTask]):
    """Makes a PythonTask, which holds the text that the file has now."""

    def read(self) -> PythonTask:
        file = os.path.normpath(self.keys)
        text = self.read_file(file, self.place())
        if not has_code(text):
            self.warn_does_nothing(self.place(), f"{file} is empty or has only comments")
        self._warn_about_missing_interpreter()
        return PythonTask(file, text, interpreter=self.draft.section.interpreter)

    def _warn_about_missing_interpreter(self) -> None:
        """It is only a warning, because the machine that runs the task may have the interpreter."""
        section = self.draft.section
        if section.interpreter is None or section.runs_on or "${env:" in section.interpreter:
            return
        if "/" not in section.interpreter and "PATH" in section.env:
            return
        try:
            find_interpreter(section.interpreter, self.context.root, os.environ)
        except DawnlineError as error:
            self.report.warn(self.draft.written.place("interpreter"), f"the task will fail: {error}")
