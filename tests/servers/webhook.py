"""A real webhook on loopback."""

import json
import socket
import threading
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.servers.running import HOST

TOKEN = "hunter2-token"


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        hook = self.server.hook
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "{}")
        status, answering = hook.status, hook._answering
        headers, content = {}, self.path  # Real services also quote the path in their errors.
        if answer := hook.answer(self.path, message):
            status, headers, content = answer
        hook.requests += 1
        if not answering.is_set():
            answering.wait()
        elif status == 200 and not answer:
            hook.messages.append(message)
        with suppress(ConnectionError):
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content.encode())

    do_GET = do_POST

    def log_message(self, *_):
        pass


class Webhook:
    """`messages` are the documents that it took: `title`, `message`, `type`.

    Set `status` to refuse them all. To refuse some, set `answer` to a function of the path and the document
    that returns a status, headers and content, or None to take the document.
    """

    def __init__(self):
        self.messages, self.requests, self.status = [], 0, 200
        self.answer = lambda path, message: None
        self._answering = threading.Event()
        self._server = None
        self._socket = _reserve(0)
        self.port = self._socket.getsockname()[1]
        self.url = f"json://{HOST}:{self.port}/{TOKEN}"
        self.up()

    @property
    def titles(self):
        return [message["title"] for message in self.messages]

    def up(self):
        """Answer again, after `down` or `hang`."""
        self._answering.set()
        if self._server is None:
            self._server = ThreadingHTTPServer((HOST, self.port), _Handler, bind_and_activate=False)
            self._server.socket.close()
            self._server.socket, self._server.hook = _reserve(self.port), self
            self._server.server_activate()
            threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def down(self):
        """Connections are refused."""
        self._answering.set()
        if self._server:
            self._server.shutdown()
            self._server.server_close()
            self._server = None

    def hang(self):
        """Requests are read, but neither kept nor answered until `up`."""
        self._answering.clear()

    def close(self):
        self.down()
        self._socket.close()


def _reserve(port):
    """A socket that is bound and does not listen keeps the port ours while the webhook is down."""
    reserved = socket.socket()
    reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
    reserved.bind((HOST, port))
    return reserved


@pytest.fixture
def webhook(monkeypatch):
    monkeypatch.setenv("no_proxy", HOST)
    with closing(Webhook()) as server:
        yield server
