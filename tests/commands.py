"""Running the commands: in this process, which is quick, or as real processes."""

import io
import json
import os
import subprocess
import sys
import time
from contextlib import redirect_stderr, redirect_stdout, suppress
from dataclasses import dataclass

import psutil

from dawnline.tui.cli.main import execute

DAWNLINE = (sys.executable, "-m", "dawnline.tui.cli")
PAST = "2025-03-10"


@dataclass
class Reply:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def wait_until(condition, seconds=60):
    """For what real processes do. The limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


class Shell:
    """A person at a prompt in a project's folder."""

    def __init__(self, root, command=DAWNLINE, **options):
        """`command` and `options` are for its real processes."""
        self.root, self._command, self._options = root, command, options
        self._processes = []

    def __call__(self, *arguments):
        out, err = io.TextIOWrapper(io.BytesIO(), "utf-8"), io.StringIO()
        with redirect_stdout(out), redirect_stderr(err):
            code = execute(["-C", str(self.root), *map(str, arguments)])
        out.flush()
        return Reply(code, out.buffer.getvalue().decode(errors="surrogateescape"), err.getvalue())

    def json(self, *arguments, code=0):
        reply = self(*arguments, "--json")
        assert reply.code == code, reply
        return reply.json

    def states(self, day=PAST):
        return {each["node"]: each["state"] for each in self.json("ls", "--day", day)}

    def start(self, *arguments, **options):
        """Its output goes to `process.output`, a path."""
        output = self.root / f"output{len(self._processes)}.txt"
        with output.open("wb") as file:
            options = {"stdin": subprocess.DEVNULL, "stdout": file, "stderr": subprocess.STDOUT, **options}
            process = subprocess.Popen(self._line(arguments), **self._options | options)
        process.output = output
        self._processes.append(process)
        return process

    def run(self, *arguments, **options):
        """As a call, but in a real process."""
        options = {"stdin": subprocess.DEVNULL, "timeout": 120, **self._options, **options}
        done = subprocess.run(self._line(arguments), capture_output=True, text=True, **options)
        assert "Traceback" not in done.stderr, done.stderr
        return Reply(done.returncode, done.stdout, done.stderr)

    def _line(self, arguments):
        return [*self._command, "-C", str(self.root), *map(str, arguments)]

    def serve(self, **options):
        process = self.start("serve", **options)
        wait_until(lambda: "engine started" in process.output.read_text() or process.poll() is not None)
        assert process.poll() is None, process.output.read_text()
        return process

    def read(self, file):
        """The lines of a file that a task writes, once it has some."""
        path = self.root / file
        return wait_until(
            lambda: path.exists() and path.read_text().endswith("\n") and path.read_text().split()
        )

    def close(self):
        """End what was started here, and the tasks that outlive it: their wrappers name our folder."""
        for process in self._processes:
            process.kill()
            process.wait()
        for claim in self.root.glob(".dawnline*/claims/*/*"):
            words = claim.read_bytes().split()
            if words[:1] == [b"pid"] and b"exit" not in words:
                with suppress(psutil.Error, OSError):
                    if str(claim) in psutil.Process(int(words[1])).cmdline():
                        os.killpg(int(words[1]), 9)
