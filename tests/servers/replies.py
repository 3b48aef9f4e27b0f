"""A loopback HTTP server whose replies come from a function, for services that cannot be run locally."""

import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

from tests.servers.running import HOST


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: Message
    body: str


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        address = urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        query = dict(parse_qsl(address.query, keep_blank_values=True))
        request = Request(self.command, unquote(address.path), query, self.headers, body)
        status, text, *headers = self.server.reply(request)
        with suppress(ConnectionError):
            self.send_response(status)
            for header in headers:
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(text.encode())

    do_POST = do_PUT = do_GET

    def log_message(self, *_):
        pass


@contextmanager
def replying(reply):
    """Yield its address. `reply` turns a Request into a status, a body and any (name, value) headers."""
    with ThreadingHTTPServer((HOST, 0), _Handler) as server:
        server.reply = reply
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://{HOST}:{server.server_port}"
        finally:
            server.shutdown()
