"""A command on a real terminal."""

import fcntl
import os
import pty
import select
import struct
import subprocess
import sys
import termios
from contextlib import suppress

from tests.commands import wait_until

# Makes the terminal the controlling one, so that closing it sends SIGHUP.
CONTROLLED = (
    "import fcntl, os, sys, termios; fcntl.ioctl(0, termios.TIOCSCTTY); os.execv(sys.argv[1], sys.argv[1:])"
)


class Terminal:
    def __init__(self, command, folder, *, controlling=True, env=os.environ, **options):
        self.terminal, inner = pty.openpty()
        fcntl.ioctl(inner, termios.TIOCSWINSZ, struct.pack("HHHH", 24, 80, 0, 0))
        self.process = subprocess.Popen(
            [sys.executable, "-c", CONTROLLED, *command] if controlling else command,
            stdin=inner,
            stdout=inner,
            stderr=inner,
            start_new_session=True,
            env={**env, "TERM": "xterm", "TMPDIR": str(folder), "COLUMNS": "80", "LINES": "24"},
            **options,
        )
        os.close(inner)
        self.output = b""

    def read(self):
        with suppress(OSError):
            while self.terminal and select.select([self.terminal], [], [], 0)[0]:
                if not (data := os.read(self.terminal, 65536)):
                    break
                self.output += data
        return self.output

    def expect(self, text):
        wait_until(lambda: text.encode() in self.read())

    def type(self, keys):
        os.write(self.terminal, keys.encode())

    def hang_up(self):
        if self.terminal:
            os.close(self.terminal)
            self.terminal = None

    def exit_code(self):
        wait_until(lambda: self.read() and self.process.poll() is not None)
        return self.process.returncode

    def close(self):
        self.process.kill()
        self.process.wait()
        self.hang_up()
