"""A real Redis, which keeps nothing across a restart."""

import signal
from contextlib import contextmanager

import pytest

from tests.servers.running import HOST, Server, driver, program, server_folder

PASSWORD = "Qu0kka/br@ker"


@contextmanager
def redis_server(*, certificates=None):
    driver("celery")
    daemon = program("redis-server")

    def command(port):
        listening = ["--port", str(port)]
        if certificates:
            listening = ["--port", "0", "--tls-port", str(port), "--tls-auth-clients", "no"]
            listening += ["--tls-cert-file", certificates.certificate, "--tls-key-file", certificates.key]
        return [daemon, "--bind", HOST, *listening, "--save", "", "--requirepass", PASSWORD]

    with server_folder() as folder, Server(command, folder, "Ready to accept", signal.SIGKILL) as server:
        scheme = "rediss" if certificates else "redis"
        server.url = f"{scheme}://:{PASSWORD}@{HOST}:{server.port}/0"
        yield server


@pytest.fixture
def redis():
    with redis_server() as server:
        yield server
