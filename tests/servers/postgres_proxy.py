"""A proxy that ends TLS in front of PostgreSQL, and sends larger TLS records than the server itself does."""

import socket
import ssl
import threading
from contextlib import contextmanager, suppress

from tests.servers.running import HOST

_READY_FOR_QUERY = b"Z\0\0\0\5"


@contextmanager
def tls_proxy(server_port, certificates):
    """Give its port. It serves one client, which must log in without a password."""
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(certificates.certificate, certificates.key)

    def serve():
        with suppress(OSError), listener.accept()[0] as plain:
            plain.recv(8)  # the request for TLS
            plain.sendall(b"S")
            with (
                context.wrap_socket(plain, server_side=True) as client,
                socket.create_connection((HOST, server_port)) as server,
            ):
                client.settimeout(20)  # it hangs up on a client that is stuck
                while request := client.recv(65536):
                    server.sendall(request)
                    client.sendall(_whole_reply(server))

    with socket.create_server((HOST, 0)) as listener:
        thread = threading.Thread(target=serve)
        thread.start()
        try:
            yield listener.getsockname()[1]
        finally:
            listener.shutdown(socket.SHUT_RDWR)
            thread.join()


def _whole_reply(server):
    reply = b""
    while not reply[:-1].endswith(_READY_FOR_QUERY) and (more := server.recv(65536)):
        reply += more
    return reply
