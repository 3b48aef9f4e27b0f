"""Helps the tests of tasks that run on another host, or in a container."""

from contextlib import suppress

import psutil

from tests.commands import PAST

SECRET = "Tr0ub4dor-Quokka"
WAIT_FOR_GO = "until [ -e go ]; do sleep 0.05; done"


class Output:
    """Takes a host's output, in place of a watcher."""

    def __init__(self):
        self.offset = 0
        self.data = b""

    def write(self, data):
        self.offset += len(data)
        self.data += data

    def confirm(self):
        pass


def id_of(user, node):
    return next(each["id"] for each in user.json("ls", "--day", PAST) if each["node"] == node)


def shown(user, node="job"):
    return user.json("show", id_of(user, node))


def log_of(user, node="job"):
    return user("logs", id_of(user, node)).out


def kill_watchers(user):
    """Send SIGKILL to the attempts' processes on the engine's side."""
    claims = [claim.read_text().split() for claim in user.root.glob(".dawnline/claims/*/" + "?" * 16)]
    wrappers = [psutil.Process(int(words[1])) for words in claims if "exit" not in words]
    assert wrappers
    for process in [each for wrapper in wrappers for each in (wrapper, *wrapper.children(recursive=True))]:
        with suppress(psutil.NoSuchProcess):
            process.kill()


def processes_naming(text):
    """Return the command lines on this machine that hold the text. Those in containers are among them."""
    lines = (" ".join(each.info["cmdline"] or ()) for each in psutil.process_iter(["cmdline"]))
    return [line for line in lines if text in line]


def files_holding(text, *folders):
    files = (each for folder in folders for each in folder.rglob("*") if each.is_file())
    return [each for each in files if text.encode() in each.read_bytes()]
