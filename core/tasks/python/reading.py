"""Turns a node's `python` key into its definition, and warns if the file has no code."""

import os

from dawnline.core.config.reading.task_reader import TaskReader
from dawnline.core.tasks.python.definition import PythonTask
from dawnline.core.tasks.script_warnings import has_code


class PythonReader(TaskReader[str, PythonTask]):
    """Makes a PythonTask, which holds the text that the file has now."""

    def read(self) -> PythonTask:
        file = os.path.normpath(self.keys)
        text = self.read_file(file, self.place())
        if not has_code(text):
            self.warn_does_nothing(self.place(), f"{file} is empty or has only comments")
        return PythonTask(file, text)
