"""Runs checks on HDFS, through the NameNode's own protocol."""

import posixpath
import re
import threading
import time
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from hdfs_native import Client, FileStatus

from dawnline.core.connectors.hdfs.connector import HdfsSettings
from dawnline.core.connectors.hdfs.name_nodes import address_of, open_clients
from dawnline.core.connectors.shared.file_probes import FoundFile, digest, result_for_path
from dawnline.core.interfaces.prober import ProbeError, ProbeResult, ProbeTarget

Answer = TypeVar("Answer")

# The client reports a Java exception like RPCError("java.io.IOException", "message\n stack trace").
# The groups are the short name of the class and the first line of the message.
_JAVA_ERROR = re.compile(r'RPCError\("[\w.$]*?(\w+)", "(.*?)(?:\\n|"\)$)')


class HdfsProber:
    """Probes files and folders, through the first NameNode that answers."""

    def __init__(self, clients: list[Client], address: str, seconds: float) -> None:
        self._clients = clients
        self._address = address
        self._seconds = seconds

    @property
    def _client(self) -> Client:
        return self._clients[0]

    def probe(self, target: ProbeTarget) -> ProbeResult:
        return self._call_with_timeout(lambda: self._probe_path(target))

    def test(self) -> str:
        self._call_with_timeout(lambda: self._client.get_file_info("/"))
        return f"the NameNode at {self._address}"

    def close(self) -> None:
        pass

    def _probe_path(self, target: ProbeTarget) -> ProbeResult:
        path = posixpath.normpath(re.sub("/+", "/", target.path or ""))
        try:
            status = self._client.get_file_info(path)
        except FileNotFoundError as error:
            if str(error) != path:  # The missing file is on this machine, such as a Kerberos ticket.
                raise
            return result_for_path(target, None)
        result = result_for_path(target, FoundFile(status.isdir, status.length))
        if not (result.ready and target.watch):
            return result
        entries = [status]
        if status.isdir:
            entries += self._client.list_status(path, recursive=True)
        if name := self._find_unclosed_file(path, [each for each in entries if not each.isdir]):
            return ProbeResult(False, f"{name} is still open for writing")
        versions = ((each.path, each.length, each.modification_time) for each in entries)
        return replace(result, fingerprint=digest(versions))

    def _find_unclosed_file(self, path: str, files: list[FileStatus]) -> str | None:
        """Return the path of a file that is still open for writing, if there is one.

        While a file grows, its length and its time may not change for up to a whole block. But until the
        file is closed, the NameNode counts the whole of its last block as used space.
        """
        total = self._client.get_content_summary(path).space_consumed
        if total == sum(each.length * (each.replication or 1) for each in files):
            return None
        for file in sorted(files, key=lambda each: -each.modification_time):
            used = self._client.get_content_summary(file.path).space_consumed
            block = file.blocksize or 1
            copies = file.replication or 1
            if used == (file.length // block + 1) * block * copies:
                return file.path
        return None

    def _call_with_timeout(self, call: Callable[[], Answer]) -> Answer:
        """Make the call within the time limit, and turn the client's errors into ProbeError."""
        deadline = time.monotonic() + self._seconds
        try:
            if len(self._clients) > 1:
                self._clients = [self._first_to_answer()]
            return _start_in_thread(call).result(max(deadline - time.monotonic(), 0))
        except TimeoutError as error:
            raise ProbeError(f"timed out: the NameNode at {self._address} did not answer") from error
        except FileNotFoundError as error:
            raise ProbeError(f"not found in the middle of the probe: {error}") from error
        except OSError as error:
            raise ProbeError(f"cannot reach the NameNode at {self._address}: {error}") from error
        except RuntimeError as error:
            if java_error := _JAVA_ERROR.search(str(error)):
                raise ProbeError(f"{java_error[1]}: {java_error[2]}".replace('\\"', '"')) from error
            raise ProbeError(str(error)) from error

    def _first_to_answer(self) -> Client:
        """Return the client that finishes first, even if it failed: it has then tried every NameNode."""
        asked = {_start_in_thread(partial(client.get_file_info, "/")): client for client in self._clients}
        answered, _ = wait(asked, self._seconds, FIRST_COMPLETED)
        if not answered:
            raise TimeoutError
        return asked[answered.pop()]


def _start_in_thread(call: Callable[[], Answer]) -> Future[Answer]:
    """Start the call in a thread, because the client has no time limit.

    AsyncClient is not used, because it can deadlock when it is freed.
    """
    answer: Future[Answer] = Future()

    def ask() -> None:
        try:
            answer.set_result(call())
        except BaseException as error:  # A panic in the client's Rust code is not an Exception.
            answer.set_exception(error)

    threading.Thread(target=ask, daemon=True).start()
    return answer


def open_prober(settings: HdfsSettings, root: Path, seconds: float) -> HdfsProber:
    address = address_of(settings)
    return HdfsProber(open_clients(address, settings, root), address, seconds)
