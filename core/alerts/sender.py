"""One try at one message, in a child process: it can be ended, and Apprise's memory goes with it."""

import json
import math
import os
import subprocess
import sys
import threading
from dataclasses import asdict, replace
from pathlib import Path

from dawnline.core.alerts.causes import Fault, SendFailure
from dawnline.core.alerts.outgoing import OutgoingMessage, Receipt
from dawnline.core.errors import UsageError
from dawnline.core.plain_text import inert, one_line
from dawnline.core.project.definitions import Channel
from dawnline.core.project.durations import format_duration
from dawnline.core.project.secrets import Secrets

LIMIT_SECONDS = 40.0
_COMMAND = (sys.executable, "-P", "-m", "dawnline.core.alerts.apprise_process")


class Sender:
    """Any number of threads may send at once."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._lock = threading.Lock()
        self._processes: set[subprocess.Popen[bytes]] = set()
        self._closed = False

    def send(self, channel: Channel, message: OutgoingMessage) -> Receipt | SendFailure:
        """A failure's cause holds nothing of the URL."""
        try:
            url = Secrets(self._root, os.environ).reveal(channel.url).strip()
        except UsageError as error:
            return SendFailure(str(error), Fault.CHANNEL)
        message = replace(message, title=one_line(message.title), body=inert(message.body, colour=False))
        request = {"url": url, "message": asdict(message), "seconds": math.ceil(LIMIT_SECONDS) + 1}
        try:
            return self._run(json.dumps(request).encode())
        except OSError as error:
            return SendFailure(f"cannot start the process that sends: {error.strerror}", Fault.CHANNEL)

    def close(self) -> None:
        """Ends the sends that are under way."""
        with self._lock:
            self._closed = True
            for process in self._processes:
                process.kill()

    def _run(self, request: bytes) -> Receipt | SendFailure:
        pipe, nothing = subprocess.PIPE, subprocess.DEVNULL
        with self._lock:
            if self._closed:
                return SendFailure("sending was stopped", Fault.CHANNEL)
            # In its own session, so that Ctrl-C leaves it to finish or be ended by `close`.
            process = subprocess.Popen(
                _COMMAND, stdin=pipe, stdout=pipe, stderr=nothing, cwd=self._root, start_new_session=True
            )
            self._processes.add(process)
        with process:
            try:
                output = process.communicate(request, LIMIT_SECONDS)[0]
            except subprocess.TimeoutExpired:
                return SendFailure(f"no answer within {format_duration(LIMIT_SECONDS)}", Fault.UNKNOWN)
            finally:
                process.kill()
                with self._lock:
                    self._processes.discard(process)
        if process.returncode:
            return SendFailure(f"the process that sends ended with code {process.returncode}", Fault.UNKNOWN)
        result = json.loads(output.splitlines()[-1])
        return Receipt(result) if isinstance(result, str) else SendFailure(result[0], Fault(result[1]))
