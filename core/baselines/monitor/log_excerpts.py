"""Reads the end of an instance's log and its error line for an alert message, with secrets masked."""

import os
import re
from contextlib import suppress
from pathlib import PurePosixPath
from typing import NamedTuple

from dawnline.core.baselines.monitor.log_masks import LogMasks
from dawnline.core.common.masking import Mask
from dawnline.core.common.plain_text import shortened, terminal_safe
from dawnline.core.interfaces.task_kind import task_kind
from dawnline.core.model.instance_keys import node_number_of
from dawnline.core.model.states import State
from dawnline.core.store import attempts, items, log_chunks
from dawnline.core.store.folder import StateFolder
from dawnline.core.store.snapshot import Snapshot

_TAIL_LINES = 10
_TAIL_BYTES = 16384
_LINE_WIDTH = 200
_REPORT_BYTES = 1 << 20
_SEARCHED_LINES = 100
# Matches words that report an error, but not a count of zero, such as "error: 0" or "failed=0".
_ERROR = re.compile(
    r"(?:error|exception)\b(?!\s*[:=]\s*0\b)"
    r"|\b(?:fatal|panic|failed(?!\s*[:=]\s*0\b)|denied|refused|cannot|not found|no such)\b",
    re.IGNORECASE,
)
# Matches a timestamp at the start of a line, such as "[2026-03-01 04:05:06,789] ".
_TIMESTAMP = re.compile(r"\[?\d{2,4}[-/]\d\d[-/]\d\d[ T]\d\d:\d\d:\d\d[.,\d]*(?:Z|[+-]\d\d:?\d\d)?\]?\s+")


class Excerpt(NamedTuple):
    """Holds the last lines of a log, and the line that best explains the failure."""

    lines: list[str]
    error_line: str | None
    item: str | None = None  # for a loop: the failed item that wrote the log


class LogExcerpts:
    """Reads logs for one snapshot of the state."""

    def __init__(
        self, snapshot: Snapshot, folder: StateFolder, *, error_width: int = 2 * _LINE_WIDTH
    ) -> None:
        self._error_width = error_width
        self._snapshot = snapshot
        self._folder = folder
        self._masks = LogMasks(snapshot.catalog.settings, folder.root)

    def of_instance(self, key: int) -> Excerpt:
        """Read the instance's last log. A loop has none, so read that of its first failed or lost item."""
        connection = self._snapshot.connection
        if self._snapshot.catalog.nodes[node_number_of(key)].for_each is not None:
            for item in items.first_in_each_state(connection, key, (State.FAILED, State.LOST), 1):
                return self._of_last_attempt(item.key)._replace(item=item.item)
        return self._of_last_attempt(key)

    def is_hidden(self, key: int) -> bool:
        """Return whether no log is shown, because a secret that only a worker knows cannot be masked here."""
        node = self._snapshot.catalog.nodes[node_number_of(key)]
        return self._snapshot.lease.is_shared and not self._masks.knows_all_secrets_of(node)

    def _of_last_attempt(self, key: int) -> Excerpt:
        snapshot = self._snapshot
        all_attempts = attempts.of_instance(snapshot.connection, key)
        log = all_attempts[-1].log if all_attempts else None
        node = snapshot.catalog.nodes[node_number_of(key)]
        if not log or self.is_hidden(key):
            return Excerpt([], None)
        mask = self._masks.of_node(node)
        lines = _masked_lines(self._read_tail(log, _TAIL_BYTES), mask)
        finding = self._comparison_finding(log) if task_kind(node.kind).leaves_report else None
        error_line = mask(finding) if finding else _error_line(lines[-_SEARCHED_LINES:])
        tail = [shortened(line, _LINE_WIDTH) for line in lines[-_TAIL_LINES:]]
        return Excerpt(tail, error_line and shortened(error_line, self._error_width))

    def _comparison_finding(self, log: str) -> str | None:
        """Return one line about what a comparison found, from the report beside its log."""
        from dawnline.core.tasks.compare.report import REPORT_SUFFIX, CompareReport
        from dawnline.core.tasks.compare.summary import one_line_summary

        try:
            report = CompareReport.from_json(
                self._read_tail(str(PurePosixPath(log).with_suffix(REPORT_SUFFIX)), _REPORT_BYTES)
            )
        except ValueError:  # The comparison ended before it wrote a report.
            return None
        return one_line_summary(report)

    def _read_tail(self, name: str, size: int) -> bytes:
        """Return the last `size` bytes of a log or a report, or no bytes if it cannot be read."""
        if self._snapshot.lease.is_shared:
            return log_chunks.tail(self._snapshot.connection, name, size)
        with suppress(OSError), (self._folder.path / name).open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - size))
            return file.read(size)
        return b""


def _masked_lines(end: bytes, mask: Mask) -> list[str]:
    # The text is masked both before and after `terminal_safe`. That function drops text that a terminal
    # would overwrite, which can leave half a secret that the mask would not find. It also drops control
    # sequences, which can join two halves into a whole secret.
    text = mask(terminal_safe(mask(end.decode(errors="surrogateescape")), colour=False))
    lines = [line for line in text.split("\n") if line.strip()]
    if len(end) < _TAIL_BYTES or not lines:
        return lines
    # Only the end of the log was read, so the first line may begin in the middle of a secret.
    if len(lines) > 1:
        return lines[1:]
    _, _, whole_words = lines[0].partition(" ")
    return ["…" + whole_words[1 - _LINE_WIDTH :]]


def names_error(line: str) -> bool:
    return _ERROR.search(line) is not None


def _error_line(lines: list[str]) -> str | None:
    """Return the last line that names an error, or else the last line.

    Indented lines are stack frames, and do not count as errors. In a Python traceback, the first line after
    the frames names the exception.
    """
    unindented = [line for line in lines if not line[0].isspace()]
    errors = [
        line
        for previous, line in zip(["", *unindented], unindented, strict=False)
        if names_error(line) or previous.startswith("Traceback (")
    ]
    if not lines:
        return None
    line = " ".join((errors or lines)[-1].split())
    if timestamp := _TIMESTAMP.match(line):
        line = line[timestamp.end() :]
    return line.removeprefix("error: ")
