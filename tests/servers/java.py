"""A server in Java, which can need more than a minute to start on a busy machine."""

from tests.commands import wait_until
from tests.servers.running import Server, _start

_START_SECONDS = 300


class JavaServer(Server):
    def _is_up(self):
        self._log.write_bytes(b"")
        self._process = _start(self._command_for(self.port), self._folder)
        try:
            wait_until(self._is_ready_or_has_ended, _START_SECONDS)
        except BaseException:
            self.stop()
            raise
        return self._process.poll() is None

    def _is_ready_or_has_ended(self):
        return self._ready in self._log.read_text() or self._process.poll() is not None
