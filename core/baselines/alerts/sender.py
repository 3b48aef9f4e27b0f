"""Sends each alert message in its own child process.

A send that hangs can then be killed, and Apprise's memory is freed after each message.
"""

import os
import threading
from dataclasses import replace
from pathlib import Path

from dawnline.core.baselines.alerts.failure_causes import Fault, SendFailure
from dawnline.core.baselines.alerts.outgoing import OutgoingMessage, Receipt
from dawnline.core.common.child_process import ChildEndedError, ChildProcess
from dawnline.core.common.durations import format_duration
from dawnline.core.common.errors import UsageError
from dawnline.core.common.plain_text import one_line, terminal_safe
from dawnline.core.config.inline_secrets import Secrets
from dawnline.core.model.definitions import Channel

LIMIT_SECONDS = 40.0  # the longest that one try may take
_CHILD_ENTRY_POINT = "dawnline.core.baselines.alerts.apprise_process:serve"


class Sender:
    """Sends messages. Any number of threads may send at once."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._lock = threading.Lock()
        self._processes: set[ChildProcess] = set()
        self._closed = False

    def send(self, channel: Channel, message: OutgoingMessage) -> Receipt | SendFailure:
        """Try once to send the message. The cause of a failure never holds any part of the URL."""
        try:
            url = Secrets(self._root, os.environ).reveal(channel.url).strip()
        except UsageError as error:
            return SendFailure(str(error), Fault.CHANNEL)
        message = replace(
            message, title=one_line(message.title), body=terminal_safe(message.body, colour=False)
        )
        try:
            return self._run(url, message)
        except OSError as error:
            return SendFailure(f"cannot start the process that sends: {error.strerror}", Fault.CHANNEL)

    def close(self) -> None:
        """End the sends that are in progress."""
        with self._lock:
            self._closed = True
            for process in self._processes:
                process.kill()

    def _run(self, url: str, message: OutgoingMessage) -> Receipt | SendFailure:
        with self._lock:
            if self._closed:
                return SendFailure("sending was stopped", Fault.CHANNEL)
            process = ChildProcess(_CHILD_ENTRY_POINT, cwd=self._root)
            self._processes.add(process)
        with process:
            try:
                process.send((url, message, LIMIT_SECONDS + 1), LIMIT_SECONDS)
                result: Receipt | SendFailure = process.receive(LIMIT_SECONDS)
            except TimeoutError:
                return SendFailure(f"no answer within {format_duration(LIMIT_SECONDS)}", Fault.UNKNOWN)
            except ChildEndedError as error:
                return SendFailure(f"the process that sends ended with code {error.exit_code}", Fault.UNKNOWN)
            finally:
                with self._lock:
                    self._processes.discard(process)
        return result
