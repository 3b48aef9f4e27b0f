"""Runs remote.sh on a host through one `ssh` process, and exchanges messages with it."""

import os
import re
import select
import subprocess
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryFile

from dawnline.core.connectors.ssh.client import SshClient
from dawnline.core.connectors.ssh.errors import cause_in
from dawnline.core.connectors.ssh.links import LinkPlace
from dawnline.core.interfaces.task_host import HostError

# The user's login shell reads this, so it must mean the same in sh, csh and fish. It reads one block, as
# `receive` in remote.sh does, and runs it.
_COMMAND = (
    "exec bash --norc -c '"
    'read -r _size && { read -r -N $_size _block 2>/dev/null || read -r -d "" -n $_size _block; }'
    ' && eval "$_block"\''
)
_COMMENT_OR_INDENT = re.compile(r"^ *(#.*\n)?", re.MULTILINE)
_SCRIPT = _COMMENT_OR_INDENT.sub("", Path(__file__).with_name("remote.sh").read_text())
_NEEDS_ESCAPE = re.compile(rb"[^ -~]|['\\]")
_CHUNK_BYTES = 1 << 16
_SILENT_SECONDS = 60  # remote.sh sends a message every few seconds, even if the task prints nothing.
_EXIT_SECONDS = 2


def bash_word(text: str) -> str:
    """Quote any text for bash, on one line and in ASCII, so that the host's locale cannot change it."""
    escaped = _NEEDS_ESCAPE.sub(lambda found: b"\\x%02x" % found[0][0], os.fsencode(text))
    return f"$'{escaped.decode()}'"


class RemoteCall:
    """One run of remote.sh. Its output is plain bytes, with messages between them that begin with a mark."""

    def __init__(self, client: SshClient, variables: Mapping[str, object], *, shared: bool = True) -> None:
        """Connect, and wait until the script runs. Raise HostError if it does not."""
        token = os.urandom(8).hex()
        self._mark = b"\0" + token.encode()
        self._buffer = b""
        self._is_ready = False
        with ExitStack() as self._resources:
            try:
                self._start(client, shared=shared)
            except OSError as error:
                raise HostError(f"cannot run ssh: {error}") from None
            values = {**variables, "token": token}
            assignments = "".join(f"_{name}={bash_word(str(value))}\n" for name, value in values.items())
            self.send(assignments + _SCRIPT)
            self.receive(lambda noise: None)  # The user's rc files may print anything before this message.
            self._is_ready = True
            self._resources = self._resources.pop_all()

    def send(self, *blocks: str) -> None:
        """Send blocks of ASCII text. If the link has broken, the next `receive` says so."""
        assert self._process.stdin
        with suppress(OSError):
            self._process.stdin.write("".join(f"{len(block)}\n{block}" for block in blocks).encode("ascii"))
            self._process.stdin.flush()

    def receive(self, take: Callable[[bytes], object], seconds: float = _SILENT_SECONDS) -> tuple[str, str]:
        """Return the kind and the text of the next message. Pass the bytes before it to `take`."""
        while True:
            position = self._start_of_mark()
            data = self._buffer[:position]
            self._buffer = self._buffer[position:]
            if data:
                take(data)
            line, is_whole, rest = self._buffer.partition(b"\n")
            if is_whole:
                self._buffer = rest
                kind, _, text = line.removeprefix(self._mark).decode(errors="replace").partition(" ")
                return kind, text
            self._buffer += self._read(seconds)

    def close(self) -> None:
        self._resources.close()

    def _start(self, client: SshClient, *, shared: bool) -> None:
        options = []
        if shared:
            place = LinkPlace(client)
            self._resources.callback(place.close)
            options = place.connect()
        self._errors = self._resources.enter_context(TemporaryFile())  # noqa: SIM115
        self._process = subprocess.Popen(
            (*client.command(*options), _COMMAND),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
            cwd=client.root,
            env=client.environment(),
        )
        self._resources.callback(self._end_process)

    def _end_process(self) -> None:
        with suppress(OSError), self._process:  # This closes its pipes, and waits for it.
            self._process.terminate()

    def _start_of_mark(self) -> int:
        """Return where the next message begins, or may begin if the rest of its mark is still to come."""
        position = self._buffer.find(self._mark)
        if position >= 0:
            return position
        position = self._buffer.rfind(b"\0", -len(self._mark))
        if position >= 0 and self._mark.startswith(self._buffer[position:]):
            return position
        return len(self._buffer)

    def _read(self, seconds: float) -> bytes:
        assert self._process.stdout
        if not select.select([self._process.stdout], [], [], seconds)[0]:
            raise HostError(f"the host has not answered for {seconds:g} seconds")
        if data := os.read(self._process.stdout.fileno(), _CHUNK_BYTES):
            return data
        if self._is_ready:
            raise HostError("the link was closed")
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_EXIT_SECONDS)
        raise HostError(cause_in(self._errors))
