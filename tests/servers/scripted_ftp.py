"""A small FTP server that gives a chosen listing and reply, for what vsftpd never says.

Debian cannot install Pure-FTPd beside vsftpd, so its replies are played from here.
"""

import socket
import socketserver
import threading
from contextlib import ExitStack, contextmanager

from tests.servers.running import HOST

_FIXED_REPLIES = {
    "USER": "230 Logged in",
    "FEAT": "211-Extensions supported:\r\n MLST type*;size*;modify*;\r\n211 End.",
    "TYPE": "200 OK",
    "PWD": '257 "/" is your current location',
}


class _Session(socketserver.StreamRequestHandler):
    def handle(self):
        self._reply("220 Welcome")
        with ExitStack() as listeners:
            for line in self.rfile:
                command, _, argument = line.decode().strip().partition(" ")
                if command == "PASV":
                    listener = listeners.enter_context(socket.create_server((HOST, 0)))
                    high, low = divmod(listener.getsockname()[1], 256)
                    self._reply(f"227 Entering Passive Mode (127,0,0,1,{high},{low})")
                elif command == "MLSD":
                    self._reply("150 Accepted data connection")
                    with listener.accept()[0] as channel:
                        channel.sendall(self.server.listing.encode())
                    self._reply(self.server.last_reply)
                elif command == "CWD" and argument in ("/", self.server.folder):
                    self._reply("250 OK")
                else:
                    self._reply(_FIXED_REPLIES.get(command, "550 No such file or directory"))

    def _reply(self, text):
        self.wfile.write(f"{text}\r\n".encode())


@contextmanager
def listing_server(folder, lines, last_reply):
    """Serve one folder, and give the port. `last_reply` follows each listing."""
    with socketserver.ThreadingTCPServer((HOST, 0), _Session) as server:
        server.folder = folder
        server.listing = "".join(f"{line}\r\n" for line in lines)
        server.last_reply = last_reply
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()
