"""Detects whether a crontab is a system crontab, in which the sixth field is a user."""

import pwd
import re
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import PurePath
from typing import NamedTuple

from dawnline.core.common.errors import Mistake, ProjectError
from dawnline.core.importers.crontab.commands import LAUNCHERS, PREPARATIONS
from dawnline.core.importers.crontab.lines import CronJob

# This matches "root /bin/backup", but not "backup -v" or "backup > log".
USER_COLUMN = re.compile(r"(?P<user>[A-Za-z_][\w.-]*\$?)\s+(?P<command>[^\s<>|&;#%-].*)")
_USUAL_USERS = frozenset({"root", "nobody", "www-data", "apache", "postgres", "ubuntu", "ec2-user"})
# This matches a comment that names the columns, such as "# m h dom mon dow user command".
_HEADING_WITH_USER = re.compile(
    r"^\s*#.*(?:dow|\*)\s+user(?:-?name)?\s+command", re.MULTILINE | re.IGNORECASE
)


class UserColumnGuess(NamedTuple):
    """Says whether the crontab has a user column, and whether that is certain."""

    is_system: bool
    is_sure: bool = True


def find_user_column(file: str, text: str, jobs: Sequence[CronJob]) -> UserColumnGuess:
    """Guess whether the sixth field is a user, from the file's path and then from its jobs.

    In `0 2 * * * root /bin/backup`, the sixth field is `root` and the seventh is `/bin/backup`.
    Raise ProjectError if one job names `root` and another job names no user.
    """
    path = PurePath(file)
    if path.parent.name == "cron.d" or path.parts[-2:] == ("etc", "crontab"):
        return UserColumnGuess(True)
    matches = [found for job in jobs if (found := USER_COLUMN.fullmatch(job.rest))]
    if len(matches) < len(jobs):
        if any(found["user"] == "root" for found in matches):
            line = next(job.line for job in jobs if not USER_COLUMN.fullmatch(job.rest))
            cause = "other lines name a user, but this one does not; add one, or give --user"
            raise ProjectError([Mistake(file, line, cause)])
        return UserColumnGuess(False)
    sixth_fields = {found["user"] for found in matches}
    programs = set(filter(_is_program, sixth_fields))
    if _HEADING_WITH_USER.search(text) or sixth_fields & _USUAL_USERS:
        return UserColumnGuess(True)
    # If a sixth field names a program and not a user, it is the start of the command.
    if any(not _is_user(word) for word in programs):
        return UserColumnGuess(False)
    # Nothing is certain now. Guess that there is a user column if every seventh field looks like a command,
    # or if a sixth field is a user on this machine and not also a program.
    seventh_fields = (found["command"].split()[0] for found in matches)
    is_command_next = all(
        word.startswith(("/", "./", "~/", "[", "(")) or _is_program(word) for word in seventh_fields
    )
    return UserColumnGuess(is_command_next or any(map(_is_user, sixth_fields - programs)), is_sure=False)


def _is_program(word: str) -> bool:
    is_known = word in PREPARATIONS or LAUNCHERS.fullmatch(word) or word.endswith((".sh", ".py", ".pl"))
    return bool(is_known or shutil.which(word))


def _is_user(word: str) -> bool:
    with suppress(KeyError):
        return bool(pwd.getpwnam(word))
    return False
