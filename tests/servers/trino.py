"""A real Trino server with the catalogs `memory`, `iceberg` and `tpch`, started once in a test process."""

import hashlib
import os
import signal
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from shutil import copytree

import pytest
import requests

from tests.commands import wait_until
from tests.servers.certificates import make_certificates
from tests.servers.java import JavaServer
from tests.servers.running import HOST, driver, free_port, missing, program, server_folder

USER = "etl"
PASSWORD = "trino-pw-83kd"
_JARS = Path(__file__).parents[2] / ".servers/trino"
_NUMBERS = count()


@dataclass(frozen=True)
class TrinoServer:
    port: int  # It takes any user with no password.
    tls_port: int  # It takes only USER with PASSWORD.
    ca: Path

    @property
    def settings(self):
        return {"host": HOST, "port": str(self.port), "user": USER, "catalog": "memory"}

    @property
    def tls_settings(self):
        return self.settings | {"port": str(self.tls_port), "password": PASSWORD, "ca_file": str(self.ca)}

    def connect(self):
        return closing(
            driver("trino.dbapi").connect(HOST, self.port, "admin", catalog="memory", timezone="UTC")
        )

    def run(self, sql):
        with self.connect() as connection:
            return connection.cursor().execute(sql).fetchall()

    def query_info(self, query_id):
        return self._ask_about("GET", query_id).json()

    def new_schema(self, catalog="memory"):
        name = f"test{next(_NUMBERS)}"
        self.run(f"create schema {catalog}.{name}")
        return name

    def cancel_all(self):
        running = """select query_id from system.runtime.queries where "end" is null and "user" <> 'admin'"""
        for (query_id,) in self.run(running):
            self._ask_about("DELETE", query_id)

    def _ask_about(self, method, query_id):
        url = f"http://{HOST}:{self.port}/v1/query/{query_id}"
        return requests.request(method, url, headers={"X-Trino-User": "admin"}, timeout=60)

    def running_sources(self, word):
        """Return the source of each query that has not ended, and has this word in its text."""
        rows = self.run(
            f"""select source from system.runtime.queries
            where state not in ('FINISHED', 'FAILED') and "user" <> 'admin' and query like '%{word}%'"""
        )
        return [source for (source,) in rows]


def _write_properties(file, properties):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("".join(f"{key}={value}\n" for key, value in properties.items()))


def _configure(folder, port, tls_port):
    server = {
        "node.environment": "test",
        "node.bind-ip": HOST,
        "node.internal-address": HOST,
        "http-server.http.port": port,
        "http-server.log.enabled": "false",
        "http-server.https.enabled": "true",
        "http-server.https.port": tls_port,
        "http-server.https.keystore.path": "keystore.pem",
        "http-server.authentication.type": "PASSWORD",
        "http-server.authentication.allow-insecure-over-http": "true",
        "internal-communication.shared-secret": "only-for-tests",
        "discovery.uri": f"http://{HOST}:{port}",
        "web-ui.enabled": "false",
        "task.concurrency": 2,
        "query.max-history": 1000,
    }
    _write_properties(folder / "etc/config.properties", server)
    memory = {"connector.name": "memory", "memory.max-data-per-node": "512MB"}
    _write_properties(folder / "etc/catalog/memory.properties", memory)
    _write_properties(
        folder / "etc/catalog/tpch.properties", {"connector.name": "tpch", "tpch.splits-per-node": 1}
    )
    iceberg = {
        "connector.name": "iceberg",
        "iceberg.catalog.type": "TESTING_FILE_METASTORE",
        "hive.metastore.catalog.dir": f"file://{folder}/iceberg",
    }
    _write_properties(folder / "etc/catalog/iceberg.properties", iceberg)
    login = {"password-authenticator.name": "file", "file.password-file": "passwords"}
    _write_properties(folder / "etc/password-authenticator.properties", login)
    salt = b"salt"
    digest = hashlib.pbkdf2_hmac("sha1", PASSWORD.encode(), salt, 1000)
    (folder / "passwords").write_text(f"{USER}:1000:{salt.hex()}:{digest.hex()}\n")


def _can_run_queries(server):
    try:
        return server.run("select count(*) from tpch.tiny.region") == [[5]]
    except driver("trino.exceptions").TrinoQueryError:  # The server has not yet found its own worker.
        return False


@contextmanager
def running_trino(java_options=("-Xmx1g", "-XX:TieredStopAtLevel=1")):
    driver("trino")
    java = program("java")
    if not (_JARS / "plugin/iceberg").exists():
        missing("Trino (see .ci/install-trino)")
    with server_folder() as folder:
        copytree(_JARS, folder, dirs_exist_ok=True)  # The server's user may not be let into the checkout.
        certificates = make_certificates(folder)
        (folder / "keystore.pem").write_text(
            certificates.key.read_text() + certificates.certificate.read_text()
        )
        (folder / "hosts").write_text(f"{HOST} localhost {os.uname().nodename}\n")
        tls_ports = []

        def command(port):
            tls_ports.append(free_port())
            _configure(folder, port, tls_ports[-1])
            return [
                java,
                *java_options,
                *("-XX:+UseSerialGC", "-XX:-UsePerfData", "-Djdk.attach.allowAttachSelf=true"),
                f"-Djava.io.tmpdir={folder}",
                f"-Djdk.net.hosts.file={folder}/hosts",  # so that it asks no name server
                *("-Dconfig=etc/config.properties", "-Dfile.encoding=UTF-8"),
                *("-cp", "lib/*", "io.trino.server.TrinoServer"),
            ]

        with JavaServer(command, folder, "SERVER STARTED", signal.SIGKILL) as process:
            server = TrinoServer(process.port, tls_ports[-1], certificates.ca)
            wait_until(lambda: _can_run_queries(server), 120)
            yield server


@pytest.fixture(scope="session")
def trino_server():
    with running_trino() as server:
        yield server
