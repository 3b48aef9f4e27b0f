"""The file through which a task returns results in addition to its exit code.

The task appends `name=value` lines to `$DAWNLINE_RESULT`. A name that is repeated makes a list. When the task
has ended by itself, the executor reads the file, and the engine stores the results with the attempt.
"""

import json
import os
import re
import stat
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from dawnline.core.common.errors import DawnlineError
from dawnline.core.common.limits import MEGABYTE, RESULT_BYTES, RESULT_VALUES
from dawnline.core.common.plain_text import one_line
from dawnline.core.model.instance import COULD_NOT_START, WARNING, Outcome
from dawnline.core.model.states import State

RESULT_NAME = re.compile(r"(?!dawnline\.)[^\s:={}\x00-\x1f]+")
TOO_MANY_VALUES = f"its results have more than the limit of {RESULT_VALUES:,} values"
TOO_LARGE = f"its result is larger than {RESULT_BYTES // MEGABYTE} MB"

# Dawnline writes these names itself. They are not results.
_REASON = "dawnline.reason"  # Its value says why the task fails.
_WARNING = "dawnline.warning"  # Its value becomes the reason of an attempt that succeeds.
_REFUSAL = "dawnline.refusal"  # Its value says why the file that the task wrote was refused.
_EMPTY_LIST = "dawnline.empty"  # Its value is the name of a result that has no values.
_NOT_A_FILE = "$DAWNLINE_RESULT is not a regular file; append lines to it with >>"
NOT_A_FILE_CONTENT = f"{_REFUSAL}={_NOT_A_FILE}\n".encode()  # stands for such a file on another host
_UNDECODED_BYTE = re.compile("[\udc80-\udcff]")

FindSecret = Callable[[str], str | None]  # returns the reference to a secret that is in the text


class BadResultError(DawnlineError):
    """Reports why a task's results cannot be stored. It never quotes a value, which may be a secret."""


class ResultFile:
    """The results of one attempt. Most tasks return none, and then the file is never created."""

    def __init__(self, attempt_file: str | os.PathLike[str]) -> None:
        """`attempt_file` is the attempt's claim or its scratch file. Both are named after its random id."""
        folder, slash, name = os.fspath(attempt_file).rpartition("/")
        self.path = f"{folder}{slash}{name.partition('.')[0]}.result"

    def add(self, results: Mapping[str, Sequence[str]]) -> None:
        """Append results, whose values have no line breaks. Raise OSError if they cannot be written."""
        lines = []
        for name, values in results.items():
            lines += [(name, value) for value in values] or [(_EMPTY_LIST, name)]
        _append(self.path, lines)

    def replace_content(self, content: bytes) -> None:
        """Store what a task has written on another host. Raise OSError if it cannot be written."""
        with open(os.open(self.path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
            file.write(content)

    def set_failure_reason(self, reason: str) -> None:
        """Say why the task is about to fail. On a full disk, the attempt has only its exit code."""
        with suppress(OSError):
            _append(self.path, [(_REASON, one_line(reason))])

    def set_warning(self, warning: str) -> None:
        """Say what is wrong, though the task is about to succeed."""
        with suppress(OSError):
            _append(self.path, [(_WARNING, one_line(warning))])

    def remove(self) -> None:
        with suppress(OSError):
            os.unlink(self.path)

    def add_to(self, outcome: Outcome, find_secret: FindSecret) -> Outcome:
        """Return the outcome with the task's results. If they are malformed, the attempt has failed."""
        try:
            text = self._read()
            if text is None:
                return outcome
            refuse_secrets(text, find_secret)
            results = _parse(text)
        except BadResultError as error:
            self._replace_with_refusal(str(error))
            return _failed(outcome, str(error))
        own_reasons = results.pop(_REASON, None)
        if own_reasons and outcome.state is State.FAILED and not outcome.reason:
            outcome = replace(outcome, reason=one_line(own_reasons[-1]))
            if own_reasons[-1].startswith(COULD_NOT_START):  # The exit code is only that of a watcher.
                outcome = replace(outcome, exit_code=None)
        warnings = results.pop(_WARNING, None)
        if warnings and outcome.state is State.SUCCEEDED:
            outcome = replace(outcome, reason=WARNING + one_line(warnings[-1]))
        if refusals := results.get(_REFUSAL):
            return _failed(outcome, one_line(refusals[-1]))
        return replace(outcome, result=json.dumps(results)) if results else outcome

    def _read(self) -> str | None:
        """Return the file's text, or None if there is no file."""
        try:
            # Without O_NONBLOCK, opening a named pipe would wait for a writer.
            descriptor = os.open(self.path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)
            try:
                if not stat.S_ISREG(os.fstat(descriptor).st_mode):
                    raise BadResultError(_NOT_A_FILE)
                with open(descriptor, "rb", closefd=False) as file:
                    content = file.read(RESULT_BYTES + 1)
            finally:
                os.close(descriptor)
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError as error:
            raise BadResultError(f"cannot read $DAWNLINE_RESULT: {error.strerror}") from None
        if len(content) > RESULT_BYTES:
            raise BadResultError(TOO_LARGE)
        return content.decode(errors="surrogateescape")

    def _replace_with_refusal(self, cause: str) -> None:
        """Drop a refused file, which may hold a secret. Keep the cause, in case another engine reads it."""
        draft = f"{self.path}.{os.getpid()}"
        with suppress(OSError):
            os.rmdir(self.path)  # The task may have made a folder, which retention would not delete.
        with suppress(OSError):
            _append(draft, [(_REFUSAL, cause)])
            os.replace(draft, self.path)


def failure_reason_line(reason: str) -> str:
    """Return the line that a script appends to `$DAWNLINE_RESULT` to say why it is about to fail."""
    return f"{_REASON}={one_line(reason)}"


def _append(path: str, lines: Iterable[tuple[str, str]]) -> None:
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600), "wb") as file:
        file.write("".join(f"{name}={value}\n" for name, value in lines).encode(errors="replace"))


def _failed(outcome: Outcome, cause: str) -> Outcome:
    """Return the outcome as a failure. If the task has failed by itself, its own reason comes first."""
    if outcome.state is State.FAILED:
        own_reason = outcome.reason or f"exit code {outcome.exit_code}"
        cause = f"{own_reason}; also, {cause}"
    return replace(outcome, state=State.FAILED, reason=cause)


def refuse_secrets(text: str, find_secret: FindSecret) -> None:
    """Refuse a secret. To mask it would give the node's children a wrong value."""
    if reference := find_secret(text):
        raise BadResultError(f"its results hold the value of {reference}, and a secret is never stored")


def _parse(text: str) -> dict[str, list[str]]:
    results: dict[str, list[str]] = {}
    value_count = 0
    for number, written in enumerate(text.split("\n"), 1):
        # Each program that appends to the file may begin with a byte order mark.
        line = written.removeprefix("\ufeff").rstrip("\r")
        if not line.strip():
            continue
        name, value = _parse_line(line, number)
        if name == _EMPTY_LIST:
            results.setdefault(value, [])
            continue
        results.setdefault(name, []).append(value)
        if name not in (_REASON, _WARNING, _REFUSAL):
            value_count += 1
        if value_count > RESULT_VALUES:
            raise BadResultError(TOO_MANY_VALUES)
    return results


def _parse_line(line: str, number: int) -> tuple[str, str]:
    before, equals_sign, value = line.partition("=")
    name = before.strip()
    if "\0" in line:
        cause = "has a NUL byte; write UTF-8 text"
    elif _UNDECODED_BYTE.search(line):
        cause = "is not UTF-8 text"
    elif "\r" in line:
        cause = "has a carriage return inside it; end each line with LF or CRLF"
    elif not equals_sign:
        cause = "has no '='; write each result as name=value, on one line"
    elif not name:
        cause = "has no name before its '='; write name=value"
    elif not RESULT_NAME.fullmatch(name) and name not in (_REASON, _WARNING, _REFUSAL, _EMPTY_LIST):
        cause = "has a bad name; a name has no spaces, none of : { }, and does not begin with 'dawnline.'"
    else:
        is_spaced = before[-1].isspace()  # In `name = value`, the spaces are not a part of the value.
        return name, value.lstrip(" \t") if is_spaced else value
    raise BadResultError(f"line {number} of its results ($DAWNLINE_RESULT) {cause}")
