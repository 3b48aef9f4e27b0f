"""Collects the mistakes and warnings in a project's files, so that all are listed at once."""

import io
import os
import re
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple, NoReturn

from dawnline.core.common.env_references import check_references
from dawnline.core.common.errors import Mistake, ProjectError, UsageError
from dawnline.core.common.expressions import ITEM, NO_ITEM, RESULT_PREFIX
from dawnline.core.common.limits import MEGABYTE, MISTAKES, YAML_BYTES
from dawnline.core.common.names import fold, unknown_name_message
from dawnline.core.common.typo_hints import LIST_HINT, LIST_PUNCTUATION

_WORD_BREAK = re.compile(r"""[\s,:\[\]{}'"]+""")  # spaces and YAML's punctuation
# Each "did you mean" compares a word with all known names, and one missing file can make thousands unknown.
_MAX_SUGGESTIONS = 50


class Place(NamedTuple):
    """Points to a line of a user's file."""

    file: str
    line: int = 0

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


class Mistakes:
    """Collects mistakes and warnings while a project is read."""

    def __init__(self) -> None:
        self.mistakes: list[Mistake] = []
        self.warnings: list[str] = []
        self._unread_words: set[str] = set()
        self._has_unknown_nodes = False
        self._unknown_names = 0

    def add(self, place: Place, cause: str) -> None:
        self.mistakes.append(Mistake(place.file, place.line, cause))
        if len(self.mistakes) >= MISTAKES:
            self.stop(place, f"the check ends here, after {MISTAKES:,} mistakes")

    def warn(self, place: Place, text: str) -> None:
        """Record something that is valid, but probably not what the user meant."""
        self.warnings.append(f"{place}: {text}")

    def stop(self, place: Place, cause: str) -> NoReturn:
        """End the check now, because a limit is exceeded. Reading on would take too much time or memory."""
        raise ProjectError([*self.mistakes, Mistake(place.file, place.line, cause)])

    def skip(self, text: str) -> None:
        """Remember text that could not be read. Its words are not reported as unknown names later."""
        self._unread_words.update(_WORD_BREAK.split(fold(text)))

    def skip_nodes(self) -> None:
        """Remember that some nodes are not known. No name of a node or a parent is reported as unknown."""
        self._has_unknown_nodes = True

    def may_declare(self, name: str) -> bool:
        """Return whether text that could not be read may declare this name."""
        return fold(name) in self._unread_words

    def add_unknown(self, place: Place, kind: str, word: str, known: Iterable[str]) -> None:
        """Report an unknown name, unless text that could not be read may declare the name."""
        if LIST_PUNCTUATION.search(word):
            self.add(place, unknown_name_message(kind, word, ()) + LIST_HINT)
        elif self._has_unknown_nodes and kind in ("node", "parent"):
            return
        elif not self.may_declare(word):
            self._unknown_names += 1
            candidates = known if self._unknown_names <= _MAX_SUGGESTIONS else ()
            self.add(place, unknown_name_message(kind, word, candidates))

    def check_parameter(self, place: Place, name: str, known: Collection[str]) -> None:
        """Report `name`, the text inside a `${...}`, if it is unknown or malformed."""
        if name.startswith("env:"):
            try:
                check_references(f"${{{name}}}")
            except UsageError as error:
                self.add(place, str(error))
        elif name.lstrip().startswith(RESULT_PREFIX):
            advice = f'add params: {{name: "${{{name}}}"}}, and write ${{name}} here'
            self.add(place, f"a task's text cannot read a result itself; {advice}")
        elif name == ITEM and name not in known and not self.may_declare(name):
            self.add(place, NO_ITEM)
        elif name not in known:
            self.add_unknown(place, "parameter", name, known)

    def look_up(self, place: Place, kind: str, word: str, known: Mapping[str, object]) -> str | None:
        """Return the declared spelling of a name, such as a pool's. If it is unknown, report it."""
        if word in known:
            return word
        name = next((name for name in known if fold(name) == fold(word)), None)
        if name is None:
            self.add_unknown(place, kind, word, known)
        return name


def read_text(
    root: Path,
    file: str,
    report: Mistakes,
    named_at: Place | None = None,
    *,
    most_bytes: int = YAML_BYTES,
    path: Path | None = None,
) -> str | None:
    """Return the file's text with LF line ends. If it cannot be read, report why and return None.

    `named_at` is the place in another file that refers to this file. `path` is a copy to read instead.
    """
    try:
        content = _read_up_to(path or root / file, most_bytes)
        if content is None:
            cause = f"is larger than the limit of {most_bytes // MEGABYTE} MB; split it"
            report.add(named_at or Place(file), f"{file if named_at else 'this file'} {cause}")
            return None
        text = io.TextIOWrapper(io.BytesIO(content), "utf-8-sig").read()
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        report.add(Place(file, line), "this is not UTF-8 text; save the file as UTF-8")
        report.skip(error.object.decode(errors="ignore").replace("\0", ""))
        return None
    except OSError as error:
        hint = "; write the path with / and not \\" if "\\" in file else ""
        report.add(named_at or Place(file), f"cannot read {file}: {error.strerror}{hint}")
        return None
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        report.add(Place(file, line), "there is a NUL byte here; save the file as UTF-8 text")
        report.skip(text.replace("\0", ""))
        return None
    return text


def _read_up_to(path: Path, most_bytes: int) -> bytes | None:
    """Return the content, or None if it is too large. A pipe has no size, so the read is limited too."""
    with path.open("rb") as stream:
        size = os.fstat(stream.fileno()).st_size
        if size > most_bytes:
            return None
        # Asking for `most_bytes` at once would allocate that much for each small file.
        content = stream.read(size + 1)
        if len(content) > size:
            content += stream.read(most_bytes - size)
    return content if len(content) <= most_bytes else None
