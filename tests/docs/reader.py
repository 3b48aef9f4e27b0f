"""Someone who pastes a page's shell blocks into bash, and compares what comes with what the page shows."""

import os
import re
import shlex
import subprocess
from itertools import pairwise
from pathlib import Path

from tests.commands import DAWNLINE
from tests.docs.manual import blocks_in

# The time at which an attempt started, and how long it took.
_MEASURED = re.compile(r"\d\d:\d\d:\d\d +[\d.hms]+")


def steps_of(page):
    """Each shell block that is followed by its output, with that output."""
    return [pair for pair in pairwise(blocks_in(page)) if [each.language for each in pair] == ["sh", "text"]]


def assert_shows(shown, printed):
    """`...` stands for any text. The widths of columns do not count."""

    def plain(text):
        return "\n".join(" ".join(line.split()) for line in _MEASURED.sub("TIME", text).strip().splitlines())

    pattern = ".*".join(map(re.escape, plain(shown).split("...")))
    assert re.fullmatch(pattern, plain(printed), re.S), f"the page shows\n{shown}\nbut it printed\n{printed}"


class Reader:
    def __init__(self, folder, **variables):
        self._last_folder = folder / "last_folder"
        self.folder = folder / "empty"
        self.folder.mkdir()
        self.env = {**os.environ, "LC_ALL": "C.UTF-8", **variables}

    def paste(self, commands):
        """It stops at the first command that fails. A `cd` lasts."""
        script = f"""
            dawnline() {{ {shlex.join(DAWNLINE)} "$@"; }}
            trap {shlex.quote(f"pwd > {shlex.quote(str(self._last_folder))}")} EXIT\n{commands}"""
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        done = subprocess.run(
            ["bash", "-ec", script], cwd=self.folder, env=self.env, encoding="utf-8", timeout=300, **streams
        )
        self.folder = Path(self._last_folder.read_text().rstrip("\n"))
        return done.returncode, done.stdout

    def follow(self, commands, output):
        """The exit code is 0, unless the prose between the two blocks says "exits N"."""
        code, printed = self.paste(commands.text)
        said = re.search(r"exits (\d)", output.lead)
        assert code == (int(said[1]) if said else 0), f"{commands}\n{printed}"
        assert_shows(output.text, printed)
