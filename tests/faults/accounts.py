"""Real Unix users: spare ids, with a Python and a Dawnline that they can read."""

import grp
import os
import pwd
import shutil
import stat
import sys
import sysconfig
from itertools import count, islice
from pathlib import Path

from tests.commands import Shell

_SOURCE = Path(__file__).parents[2] / ".dev"


class Accounts:
    """Root makes them in a folder that everyone may enter. Nothing outside it is changed."""

    def __init__(self, folder):
        self._folder = folder
        taken = {user.pw_uid for user in pwd.getpwall()} | {group.gr_gid for group in grp.getgrall()}
        self.owner, self.teammate, self.outsider = islice((n for n in count(61000) if n not in taken), 3)
        # `state_group` takes a name, so it borrows a group that grants nothing.
        self.group = next(each for each in grp.getgrall() if each.gr_name in ("users", "nogroup", "nobody"))
        base = Path(sys.base_prefix).resolve()
        home = self._in_reach(base, "python", "site-packages", "test")
        packages = self._in_reach(Path(sysconfig.get_path("purelib")).resolve(), "packages")
        self._python = home / Path(sys.executable).resolve().relative_to(base)
        self._environment = {
            "PATH": os.defpath,
            "PYTHONHOME": str(home),
            "PYTHONPATH": f"{shutil.copytree(_SOURCE, folder / 'source', copy_function=_link)}:{packages}",
            "LD_LIBRARY_PATH": str(home / "lib"),
        }

    def options(self, user, umask=0o022):
        """For subprocess."""
        groups = [] if user == self.outsider else [self.group.gr_gid]
        who = {"user": user, "group": user, "extra_groups": groups, "umask": umask}
        return {**who, "env": self._environment, "cwd": self._folder}

    def command(self):
        return str(self._python), "-m", "dawnline.tui.cli"

    def shell(self, user, root, umask=0o022):
        return Shell(root, self.command(), **self.options(user, umask))

    def _in_reach(self, path, name, *left_out):
        if all(each.stat().st_mode & stat.S_IXOTH for each in (path, *path.parents)):
            return path
        ignore = shutil.ignore_patterns(*left_out)
        return shutil.copytree(path, self._folder / name, True, ignore, copy_function=_link)


def _link(source, target):
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)
