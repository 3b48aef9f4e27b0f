"""An HTTPS front for the Spark server of the tests, which speaks only one transport at a time."""

import base64
import socket
import ssl
import struct
import threading
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.servers.running import HOST

_START, _OK, _COMPLETE = 1, 2, 5  # the statuses of SASL messages


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = self.rfile.read(int(self.headers["Content-Length"]))
        if self.path != "/cliservice":
            return self.send_error(404)
        user, _, password = base64.b64decode(self.headers["Authorization"].split()[1]).partition(b":")
        with ExitStack() as opened:
            spark = opened.enter_context(socket.create_connection((HOST, self.server.spark_port)))
            stream = opened.enter_context(spark.makefile("rb"))
            for status, message in (_START, b"PLAIN"), (_OK, b"\0%s\0%s" % (user, password)):
                spark.sendall(struct.pack(">BI", status, len(message)) + message)
            if stream.read(5)[0] != _COMPLETE:
                return self.send_error(401)
            spark.sendall(struct.pack(">I", len(request)) + request)
            response = stream.read(*struct.unpack(">I", stream.read(4)))
            if b"OpenSession" in request:  # Over HTTP, a session stays open after its client has died.
                self.server.sessions.push(opened.pop_all())
        if self.server.loses_answer_to and self.server.loses_answer_to in request:
            return self.send_error(502)
        self.send_response(200)
        self.send_header("Content-Length", str(len(response)))
        self.end_headers()
        self.wfile.write(response)
        return None

    def log_message(self, *_):
        pass


@contextmanager
def https_front(spark_port, certificates):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificates.certificate, certificates.key)
    with ThreadingHTTPServer((HOST, 0), _Handler) as server, ExitStack() as server.sessions:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        server.spark_port = spark_port
        server.loses_answer_to = None  # A request with these bytes reaches Spark, and then gets an error.
        server.handle_error = lambda *_: None  # Some tests kill the client.
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
