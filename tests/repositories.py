"""Git repositories for tests. They ignore the settings of the person who runs the tests."""

import os
import subprocess

_IDENTITY = ("-c", "user.name=test", "-c", "user.email=test@localhost")


def git(folder, *arguments):
    environment = {**os.environ, "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    line = ["git", *_IDENTITY, "-C", str(folder), *map(str, arguments)]
    return subprocess.run(line, env=environment, capture_output=True, text=True, check=True).stdout.strip()


def commit(folder):
    """Commit everything in the folder, which becomes a repository if it is none."""
    git(folder, "init", "-q", "-b", "main")
    git(folder, "add", "-A")
    git(folder, "commit", "-q", "--allow-empty", "-m", "change")


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))
