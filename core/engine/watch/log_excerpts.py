"""The end of an instance's log and its error line, with secrets masked, for an alert."""

import os
import re
from contextlib import suppress
from functools import cached_property
from pathlib import PurePosixPath
from typing import NamedTuple

from dawnline.core.dispatch.instance import split_key
from dawnline.core.errors import UsageError
from dawnline.core.plain_text import inert, shortened
from dawnline.core.project.compare_definitions import CompareTask
from dawnline.core.project.references import ENV_REFERENCE
from dawnline.core.project.secrets import Secrets
from dawnline.core.store import attempts, chunks
from dawnline.core.store.folder import StateFolder
from dawnline.core.store.snapshot import Snapshot
from dawnline.core.tasks.masking import Mask, secrets_in
from dawnline.core.tasks.secret_parts import SECRET_NAME

_TAIL_LINES = 10
_TAIL_BYTES = 16384
_LINE_WIDTH = 200
_REPORT_BYTES = 1 << 20
_SEARCHED_LINES = 100
_ERROR = re.compile(
    r"(?:error|exception)\b(?!\s*[:=]\s*0\b)"
    r"|\b(?:fatal|panic|failed(?!\s*[:=]\s*0\b)|denied|refused|cannot|not found|no such)\b",
    re.IGNORECASE,
)
_TIMESTAMP = re.compile(r"\[?\d{2,4}[-/]\d\d[-/]\d\d[ T]\d\d:\d\d:\d\d[.,\d]*(?:Z|[+-]\d\d:?\d\d)?\]?\s+")


class Excerpt(NamedTuple):
    lines: list[str]
    error_line: str | None


class LogExcerpts:
    """Reads logs for one look at the state."""

    def __init__(self, look: Snapshot, folder: StateFolder) -> None:
        self._look = look
        self._folder = folder
        self._masks: dict[frozenset[str], Mask] = {}

    def of_instance(self, key: int) -> Excerpt:
        look = self._look
        log = next((each.log for each in reversed(attempts.of_instance(look.connection, key))), None)
        node = look.catalog.nodes[split_key(key)[0]]
        texts = [*look.catalog.settings.variables.values(), *node.params.values(), *node.env.values()]
        texts.append(repr(node.task))
        named = frozenset(name for text in texts for name in ENV_REFERENCE.findall(text))
        # A secret that only a worker knows cannot be masked here.
        if not log or (look.lease.is_shared and not named <= os.environ.keys()):
            return Excerpt([], None)
        if named not in self._masks:
            self._masks[named] = Mask(self._project_secrets | secrets_in(texts, os.environ))
        mask = self._masks[named]
        lines = _masked_lines(self._end_of(log, _TAIL_BYTES), mask)
        finding = self._finding(log) if isinstance(node.task, CompareTask) else None
        error_line = mask(finding) if finding else _error_line(lines[-_SEARCHED_LINES:])
        tail = [shortened(line, _LINE_WIDTH) for line in lines[-_TAIL_LINES:]]
        return Excerpt(tail, error_line and shortened(error_line, 2 * _LINE_WIDTH))

    @cached_property
    def _project_secrets(self) -> dict[str, str]:
        """Any task can print these, because it inherits the engine's environment and can read the project."""
        settings = self._look.catalog.settings
        texts = [channel.url for channel in settings.channels.values()]
        texts += filter(None, (settings.heartbeat, settings.broker))
        for connection in settings.connections.values():
            texts += [
                text for key, text in connection.settings.items() if key == "url" or SECRET_NAME.search(key)
            ]
        found = secrets_in(texts, os.environ)
        file = Secrets(self._folder.root, os.environ)
        for text in texts:
            with suppress(UsageError):  # The file has changed since the deploy.
                found |= file.behind([text])
        return found

    def _finding(self, log: str) -> str | None:
        from dawnline.core.tasks.compare.report import REPORT_SUFFIX, Report
        from dawnline.core.tasks.compare.summary import finding

        try:
            report = Report.from_json(
                self._end_of(str(PurePosixPath(log).with_suffix(REPORT_SUFFIX)), _REPORT_BYTES)
            )
        except ValueError:  # It ended before it wrote a report.
            return None
        return finding(report)

    def _end_of(self, name: str, size: int) -> bytes:
        if self._look.lease.is_shared:
            return chunks.tail(self._look.connection, name, size)
        with suppress(OSError), (self._folder.path / name).open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - size))
            return file.read(size)
        return b""


def _masked_lines(end: bytes, mask: Mask) -> list[str]:
    # Masking comes first, because dropping a redrawn line can leave half a secret. It also comes last,
    # because dropping control sequences can join the halves of one.
    text = mask(inert(mask(end.decode(errors="surrogateescape")), colour=False))
    lines = [line for line in text.split("\n") if line.strip()]
    if len(end) < _TAIL_BYTES or not lines:
        return lines
    # The first line has been cut, perhaps inside a secret.
    if len(lines) > 1:
        return lines[1:]
    _, _, whole_words = lines[0].partition(" ")
    return ["…" + whole_words[1 - _LINE_WIDTH :]]


def _error_line(lines: list[str]) -> str | None:
    """Return the last line that names an error, or else the last line. Stack frames are indented."""
    unindented = [line for line in lines if not line[0].isspace()]
    errors = [
        line
        for before, line in zip(["", *unindented], unindented, strict=False)
        if _ERROR.search(line) or before.startswith("Traceback (")
    ]
    if not lines:
        return None
    line = " ".join((errors or lines)[-1].split())
    if timestamp := _TIMESTAMP.match(line):
        line = line[timestamp.end() :]
    return line.removeprefix("error: ")
