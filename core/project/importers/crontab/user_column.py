"""Telling a system crontab, whose sixth field is a user, from a user's own."""

import pwd
import re
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import PurePath
from typing import NamedTuple

from dawnline.core.errors import Mistake, ProjectError
from dawnline.core.project.importers.crontab.commands import LAUNCHERS, PREPARATIONS
from dawnline.core.project.importers.crontab.lines import Job

USER_COLUMN = re.compile(r"(?P<user>[A-Za-z_][\w.-]*\$?)\s+(?P<command>[^\s<>|&;#%-].*)")
_USUAL_USERS = frozenset({"root", "nobody", "www-data", "apache", "postgres", "ubuntu", "ec2-user"})
_LEGEND = re.compile(r"^\s*#.*(?:dow|\*)\s+user(?:-?name)?\s+command", re.MULTILINE | re.IGNORECASE)


class Reading(NamedTuple):
    is_system: bool
    is_sure: bool = True


def find_user_column(file: str, text: str, jobs: Sequence[Job]) -> Reading:
    path = PurePath(file)
    if path.parent.name == "cron.d" or path.parts[-2:] == ("etc", "crontab"):
        return Reading(True)
    splits = [found for job in jobs if (found := USER_COLUMN.fullmatch(job.rest))]
    if len(splits) < len(jobs):
        if any(found["user"] == "root" for found in splits):
            line = next(job.line for job in jobs if not USER_COLUMN.fullmatch(job.rest))
            cause = "other lines name a user, but this one does not; add one, or give --user"
            raise ProjectError([Mistake(file, line, cause)])
        return Reading(False)
    words = {found["user"] for found in splits}
    programs = set(filter(_is_program, words))
    if _LEGEND.search(text) or words & _USUAL_USERS:
        return Reading(True)
    if any(not _is_user(word) for word in programs):
        return Reading(False)
    commands = (found["command"].split()[0] for found in splits)
    is_command_next = all(
        word.startswith(("/", "./", "~/", "[", "(")) or _is_program(word) for word in commands
    )
    return Reading(is_command_next or any(map(_is_user, words - programs)), is_sure=False)


def _is_program(word: str) -> bool:
    is_known = word in PREPARATIONS or LAUNCHERS.fullmatch(word) or word.endswith((".sh", ".py", ".pl"))
    return bool(is_known or shutil.which(word))


def _is_user(word: str) -> bool:
    with suppress(KeyError):
        return bool(pwd.getpwnam(word))
    return False
