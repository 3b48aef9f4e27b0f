"""Runs remote.sh on a host in one SSH session, and exchanges messages with it."""

import os
import re
import socket
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile, gettempdir

from dawnline.core.connectors.ssh.client import SshClient
from dawnline.core.connectors.ssh.errors import cause_in
from dawnline.core.connectors.ssh.links import LinkPlace
from dawnline.core.connectors.ssh.sessions import start_alone, start_on_link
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
_TEMP_FOLDER = gettempdir()  # Finding it is slow, so the warm process does that once.
_CHUNK_BYTES = 1 << 16
_SILENT_SECONDS = 60  # remote.sh sends a message every few seconds, even if the task prints nothing.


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
        self._socket.settimeout(None)
        with suppress(OSError):
            self._socket.sendall("".join(f"{len(block)}\n{block}" for block in blocks).encode())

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
        if shared:
            place = self._resources.enter_context(closing(LinkPlace(client)))
            if link := place.connect():
                self._resources.enter_context(link)
                with self._new_streams() as streams:
                    if start_on_link(link, _COMMAND, streams):
                        return
        with self._new_streams() as streams:
            start_alone(client, _COMMAND, streams, self._resources)

    @contextmanager
    def _new_streams(self) -> Iterator[tuple[int, int, int]]:
        """Yield the command's input, output and errors. Keep the other ends."""
        self._socket, theirs = socket.socketpair()
        self._resources.enter_context(self._socket)
        with theirs:
            self._errors = self._resources.enter_context(TemporaryFile(buffering=0, dir=_TEMP_FOLDER))  # noqa: SIM115
            yield theirs.fileno(), theirs.fileno(), self._errors.fileno()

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
        self._socket.settimeout(seconds)
        try:
            data = self._socket.recv(_CHUNK_BYTES)
        except TimeoutError:
            raise HostError(f"the host has not answered for {seconds:g} seconds") from None
        except OSError:
            data = b""
        if not data:
            raise HostError("the link was closed" if self._is_ready else cause_in(self._errors))
        return data
