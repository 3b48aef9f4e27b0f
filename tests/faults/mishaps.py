"""A task that runs until the test lets it end, and ways to break what is around it."""

import ctypes
import os
import sys
from contextlib import suppress

from tests.commands import PAST, wait_until

A, B = f"a@{PAST}", f"b@{PAST}"
# Nothing is due today, so an engine starts only what a test asks for.
GATED = """
    a:
      shell: echo $$ >> started; until [ -e go ]; do sleep 0.02; done; echo ended; exit $(cat go)
      valid_until: 2025-12-31
    b: {shell: echo ran >> child, after: [a], valid_until: 2025-12-31}
"""
# The real command, which waits less long for a lock, between tries and between heartbeats.
HASTY = (
    sys.executable,
    "-c",
    """import dawnline.core.store.database as database; database.BUSY_SECONDS = 0.5
import dawnline.core.store.lease as lease; lease.HEARTBEAT_SECONDS = 0.2
import dawnline.core.engine.host as host; host._RETRY_SECONDS = 0.1
from dawnline.tui.cli.main import main; main()""",
)
_LIBC, _DROP_CAPABILITY, _OVERRIDE_MODES = ctypes.CDLL(None), 24, 1


def heed_modes():
    """As `preexec_fn`: root, too, is then refused by a read-only file."""
    if os.getuid() == 0:
        assert _LIBC.prctl(_DROP_CAPABILITY, _OVERRIDE_MODES, 0, 0, 0) == 0


def leave_running(dawnline):
    """Starts `a`, leaves no engine, and returns its pid."""
    run = dawnline.start("run", "--day", PAST)
    pid = int(dawnline.read("started")[0])
    run.kill()
    run.wait()
    return pid


def open_gate(dawnline, code=0):
    (dawnline.root / "code").write_text(str(code))
    (dawnline.root / "code").rename(dawnline.root / "go")


def says(process, text):
    wait_until(lambda: text in process.output.read_text() or process.poll() is not None)
    assert text in process.output.read_text()
    assert "Traceback" not in process.output.read_text()


def ends_well(dawnline, *engines):
    """Both tasks have run once, and nothing has crashed on the way."""
    wait_until(lambda: dawnline.states() == {"a": "succeeded", "b": "succeeded"})
    assert (len(dawnline.read("started")), dawnline.read("child")) == (1, ["ran"])
    for engine in engines:
        assert "Traceback" not in engine.output.read_text()


def fill(disk):
    """Returns the file to delete."""
    with suppress(OSError), (disk / "filler").open("ab", buffering=0) as file:
        while True:
            file.write(bytes(65536))
    return disk / "filler"
