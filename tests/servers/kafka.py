"""librdkafka's mock cluster, which lives as long as the client that asked for it, and a broker for logins."""

import socketserver
import ssl
import struct
import subprocess
import threading
from contextlib import closing, contextmanager

import pytest

from tests.servers.running import HOST, driver, program

_QUIET = {"log_level": 0, "enable.metrics.push": False}


class Cluster:
    """A topic is made when it is first written to, with four partitions."""

    def __init__(self):
        self._kafka = driver("confluent_kafka")
        self._producer = self._kafka.Producer({**_QUIET, "test.mock.num.brokers": 3, "linger.ms": 0})
        brokers = self._producer.list_topics(timeout=30).brokers.values()
        self.servers = ",".join(f"{each.host}:{each.port}" for each in brokers)
        self._config = {**_QUIET, "bootstrap.servers": self.servers}

    def topics(self):
        return set(self._producer.list_topics(timeout=30).topics)

    def write(self, topic, partition, *stamps, producer=None):
        producer = self._producer if producer is None else producer
        producer.list_topics(topic, 30)
        for stamp in stamps:
            producer.produce(topic, b"order", partition=partition, timestamp=round(stamp * 1000))
        assert producer.flush(30) == 0

    def transaction(self, topic, partition, *stamps):
        """Return the producer, with the transaction still open."""
        producer = self._kafka.Producer({**self._config, "transactional.id": f"{topic}-{partition}"})
        producer.list_topics(topic, 30)
        producer.init_transactions(30)
        producer.begin_transaction()
        self.write(topic, partition, *stamps, producer=producer)
        return producer

    def commit(self, group, topic, offsets):
        with self._consumer(group) as consumer:
            places = [self._kafka.TopicPartition(topic, *each) for each in offsets.items()]
            consumer.commit(offsets=places, asynchronous=False)

    def commits(self, group, topic):
        with self._consumer(group) as consumer:
            found = consumer.committed([self._kafka.TopicPartition(topic, each) for each in range(4)], 30)
        return {each.partition: each.offset for each in found if each.offset >= 0}

    def _consumer(self, group):
        return closing(self._kafka.Consumer({**self._config, "group.id": group, "enable.auto.commit": False}))

    def close(self):
        self._producer.close()


@pytest.fixture
def kafka():
    with closing(Cluster()) as cluster:
        yield cluster


class _Refusal(socketserver.StreamRequestHandler):
    """The mock cluster has no logins. This speaks the protocol as far as refusing one."""

    def handle(self):
        versions, handshake, authenticate = 18, 17, 36
        while size := self.rfile.read(4):
            request = self.rfile.read(int.from_bytes(size))
            key = int.from_bytes(request[:2])
            if key == versions:
                offered = b"".join(struct.pack(">hhhx", each, 0, 1) for each in (handshake, authenticate))
                reply = struct.pack(">hb", 0, 3) + offered + bytes(5)
            elif key == handshake:
                reply = struct.pack(">hih5s", 0, 1, 5, b"PLAIN")
            else:
                self.server.logins.append(tuple(request.decode(errors="replace").split("\0")[-2:]))
                cause = b"Invalid username or password"
                reply = struct.pack(">hh", 58, len(cause)) + cause + bytes(12)
            self.wfile.write((len(reply) + 4).to_bytes(4) + request[4:8] + reply)


@contextmanager
def _refusing(tls=None):
    with socketserver.ThreadingTCPServer((HOST, 0), _Refusal) as server:
        server.logins = []
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        thread = threading.Thread(target=server.serve_forever, args=(0.02,))
        thread.start()
        yield server
        server.shutdown()
        thread.join()


@pytest.fixture
def refusing_broker():
    """Its `logins` are the (user, password) that it was offered."""
    with _refusing() as server:
        yield server


@pytest.fixture
def refusing_tls_broker(request, tmp_path):
    """Its parameter is the address in its self-signed certificate, which is `broker.pem` in `tmp_path`."""
    key = ["-newkey", "rsa:2048", "-nodes", "-keyout", "broker.key"]
    names = ["-subj", "/CN=broker", "-addext", f"subjectAltName=IP:{request.param}"]
    command = [program("openssl"), "req", "-x509", *key, *names, "-out", "broker.pem"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "broker.pem", tmp_path / "broker.key")
    with _refusing(tls) as server:
        yield server
