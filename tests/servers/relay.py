"""A TCP relay on loopback, which can break a connection so that only the client notices."""

import socket
import threading
from contextlib import suppress

from tests.servers.running import HOST


class Relay:
    def __init__(self, server_port):
        self._server_port = server_port
        self._listener = socket.create_server((HOST, 0))
        self.port = self._listener.getsockname()[1]
        self._clients = []
        self._servers = []
        self._dropped = set()
        self.is_down = False  # While this is set, it hangs up on each new connection.

    def __enter__(self):
        self._thread = threading.Thread(target=self._accept, daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_):
        _hang_up(self._listener)
        self._thread.join()
        for each in (self._listener, *self._clients, *self._servers):
            _hang_up(each)
            each.close()

    @property
    def connection_count(self):
        return len(self._clients)

    def drop_clients(self):
        """Break the open connections, and leave the server's side of them open. New ones are relayed."""
        for client in list(self._clients):
            self._dropped.add(client)
            _hang_up(client)

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                if self.is_down:
                    client.close()
                    continue
                self._clients.append(client)
                server = socket.create_connection((HOST, self._server_port))
                self._servers.append(server)
                for ends in ((client, server), (server, client)):
                    threading.Thread(target=self._copy, args=ends, daemon=True).start()

    def _copy(self, source, target):
        with suppress(OSError):
            while data := source.recv(65536):
                target.sendall(data)
            if source not in self._dropped:
                target.shutdown(socket.SHUT_WR)


def _hang_up(end):
    with suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)
