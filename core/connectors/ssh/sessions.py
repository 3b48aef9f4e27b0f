"""Starts a command on a host, either on a shared link or through an `ssh` process of its own."""

import socket
import struct
import subprocess
from collections.abc import Sequence
from contextlib import ExitStack, suppress

from dawnline.core.connectors.ssh.client import SshClient
from dawnline.core.tasks.hosted.client_environment import client_environment

# These numbers are from OpenSSH's PROTOCOL.mux.
_HELLO = 0x00000001
_NEW_SESSION = 0x10000002
_SESSION_OPENED = 0x80000006
_VERSION = 4
_NO_ESCAPE_CHARACTER = 0xFFFFFFFF
_ANSWER_SECONDS = 30  # A master notices a broken link sooner than this.


def start_on_link(link: socket.socket, command: str, streams: Sequence[int]) -> bool:
    """Ask a master to run the command, as `ssh -S` does, but without the cost of starting that program.

    `streams` are its input, its output and its errors. Return False if the host refuses a further session,
    or the link is broken. The session ends when `link` is closed.
    """
    # No terminal, no X11, the agent if the user's configuration forwards it, and no subsystem.
    flags = struct.pack(">5I", 0, 0, 1, 0, _NO_ESCAPE_CHARACTER)
    request = (
        struct.pack(">2I", _NEW_SESSION, 1) + _sized(b"") + flags + _sized(b"") + _sized(command.encode())
    )
    link.settimeout(_ANSWER_SECONDS)
    with suppress(OSError), link.makefile("rb") as answers:

        def next_answer() -> bytes:
            return answers.read(int.from_bytes(answers.read(4)))

        hello = struct.pack(">2I", _HELLO, _VERSION)
        link.sendall(_sized(hello))
        if not next_answer().startswith(hello):
            return False
        link.sendall(_sized(request))
        for stream in streams:
            socket.send_fds(link, [b"\0"], [stream])
        return next_answer().startswith(_SESSION_OPENED.to_bytes(4))
    return False


def start_alone(client: SshClient, command: str, streams: Sequence[int], resources: ExitStack) -> None:
    """Run the command through a new connection, which ends when `resources` is closed."""
    process = subprocess.Popen(
        (*client.command(), command),
        stdin=streams[0],
        stdout=streams[1],
        stderr=streams[2],
        cwd=client.root,
        env=client_environment(),
    )
    resources.callback(process.wait)
    resources.callback(process.kill)


def _sized(data: bytes) -> bytes:
    return len(data).to_bytes(4) + data
