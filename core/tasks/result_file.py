"""The file through which a task returns a result in addition to its exit code.

The task appends `name=value` lines. A name that is repeated makes a list. When the task has ended by
itself, the executor reads the file, and the engine stores the result with the attempt.
"""

import json
import os
from contextlib import suppress
from dataclasses import replace

from dawnline.core.common.plain_text import one_line
from dawnline.core.model.instance import Outcome
from dawnline.core.model.states import State

_MOST_BYTES = 1 << 20
_REASON = "dawnline.reason"


class ResultFile:
    """The result of one attempt. Most tasks return none, and then the file is never created."""

    def __init__(self, attempt_file: str | os.PathLike[str]) -> None:
        """`attempt_file` is the attempt's claim or its scratch file. Both are named after its random id."""
        folder, name = os.path.split(attempt_file)
        self.path = os.path.join(folder, f"{name.partition('.')[0]}.result")

    def add(self, name: str, value: str) -> None:
        """Append a value, which must be one line. Raise OSError if it cannot be written."""
        with open(os.open(self.path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600), "wb") as file:
            file.write(f"{name}={value}\n".encode(errors="replace"))

    def set_failure_reason(self, reason: str) -> None:
        """Say why the task is about to fail. On a full disk, the attempt has only its exit code."""
        with suppress(OSError):
            self.add(_REASON, one_line(reason))

    def add_to(self, outcome: Outcome) -> Outcome:
        """Return the outcome with the task's result, and with the task's own reason if it failed."""
        try:
            with open(self.path, "rb") as file:
                content = file.read(_MOST_BYTES + 1)
        except OSError:
            return outcome
        if len(content) > _MOST_BYTES:
            return replace(outcome, state=State.FAILED, reason="its result is larger than 1 MB")
        values: dict[str, list[str]] = {}
        # A last line with no line break was cut short, for example by a full disk.
        for line in content.decode(errors="replace").split("\n")[:-1]:
            name, _, value = line.partition("=")
            values.setdefault(name, []).append(value)
        if outcome.state is State.FAILED and not outcome.reason and _REASON in values:
            outcome = replace(outcome, reason=one_line(values[_REASON][-1]))
        return replace(outcome, result=json.dumps(values))
