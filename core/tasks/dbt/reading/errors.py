"""Turns what dbt printed about a project that it cannot parse into a mistake with a file and a line."""

import re
from collections.abc import Callable

from dawnline.core.common.mistakes import Place
from dawnline.core.common.plain_text import shortened
from dawnline.core.tasks.dbt.reading.files import PROJECT_FILE, DbtFiles

_TIME = re.compile(r"^\d\d:\d\d:\d\d(?:\.\d+)? +", re.MULTILINE)
_TRACEBACK = "Traceback (most recent call last):"
_YAML_EXCERPT = re.compile(r"-{20,}\n.*?Raw Error:\s*-{20,}", re.DOTALL)
_YAML_POSITION = re.compile(r' *in "<unicode string>", line \d+, column \d+')
_FILE = re.compile(r"[^\s'\"():,]+\.(?:sql|py|ya?ml|csv|md)\b|(?<=\()[^()\n]+\.\w+(?=\))")
_UNIQUE_ID = re.compile(r"\b(?:model|snapshot|seed)\.\w+\.(\w+)")
_LINE = re.compile(r"\bline (\d+)")
_ABOUT_PROFILE = re.compile(r"\bprofiles?\b|\badapter\b|\bcredentials\b", re.IGNORECASE)
_QUOTED = re.compile(r"'([\w.-]+)'")
_LONGEST_CAUSE = 600


def describe_failure(
    output: str, files: DbtFiles, profiles: tuple[str, str], hide: Callable[[str], str]
) -> tuple[Place | None, str]:
    """Return the place, if the output shows one, and the cause. `profiles` is that file's path and text."""
    text = _TIME.sub("", output).rpartition("Encountered an error")[2].lstrip(":\n")
    message, _, traceback = text.partition(_TRACEBACK)
    message = message.strip() or traceback.strip().rpartition("\n")[2]
    message = _YAML_POSITION.sub("", _YAML_EXCERPT.sub("", message))
    lines = (line.strip().rstrip(".:") for line in hide(message).splitlines())
    cause = shortened("; ".join(filter(None, lines)), _LONGEST_CAUSE)
    return _place(message, files, *profiles), f"dbt: {cause}"


def _place(message: str, files: DbtFiles, profiles_file: str, profiles: str) -> Place | None:
    quoted = _QUOTED.findall(message)
    names = [*_FILE.findall(message), *(f"{name}.sql" for name in _UNIQUE_ID.findall(message))]
    for name in names:
        endings = (path for path in files.contents if path.endswith(f"/{name}"))
        if path := (name if name in files.contents else next(endings, None)):
            line = _LINE.search(message)
            return Place(files.shown(path), int(line[1]) if line else _line_with(quoted, files.text(path)))
    is_about_variable = "Env var required" in message
    if is_about_variable and quoted:
        texts = {profiles_file: profiles} | {files.shown(path): files.text(path) for path in files.contents}
        for path, text in texts.items():
            if line_number := _line_with(quoted[:1], text):
                return Place(path, line_number)
    if _ABOUT_PROFILE.search(message):
        return Place(profiles_file)
    return Place(files.shown(PROJECT_FILE)) if "project" in message.lower() else None


def _line_with(names: list[str], text: str) -> int:
    """Return the first line that has one of the names in quotes, or 0."""
    for number, line in enumerate(text.splitlines(), 1):
        if any(f"'{name}'" in line or f'"{name}"' in line for name in names):
            return number
    return 0
