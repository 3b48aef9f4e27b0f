"""A real NameNode and DataNode, started once in a test process."""

import os
import signal
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from shutil import copytree

import pytest

from tests.servers.running import HOST, driver, missing, prepare, program, server_folder, serving

OWNER = "etl"
_HADOOP = Path(__file__).parents[2] / ".servers/hdfs"
_JERSEY = [
    Path(f"/usr/share/java/{name}.jar")
    for name in ("jersey1-core", "jersey1-server", "jersey1-servlet", "jsr311-api")
]
_SERVERS = "org.apache.hadoop.hdfs.server"
_NUMBERS = count()


@dataclass(frozen=True)
class Hdfs:
    port: int
    client: object  # logged in as OWNER
    folder: str  # the test's own

    @property
    def settings(self):
        return {"host": HOST, "port": str(self.port), "user": OWNER}

    def create(self, name):
        return self.client.create(f"{self.folder}/{name}")

    def write(self, name, content=b""):
        with self.create(name) as file:
            file.write(content)


def write_site(folder, settings):
    listed = "".join(f"<property><name>{k}</name><value>{v}</value></property>" for k, v in settings.items())
    (folder / "hdfs-site.xml").write_text(f"<configuration>{listed}</configuration>")


def _configure(folder, port):
    settings = {
        "fs.defaultFS": f"hdfs://{HOST}:{port}",
        "dfs.namenode.http-address": f"{HOST}:0",
        **{f"dfs.datanode.{key}": f"{HOST}:0" for key in ("address", "ipc.address", "http.address")},
        "dfs.replication": 1,
        "hadoop.tmp.dir": folder / "data",
    }
    write_site(folder, settings)


@pytest.fixture(scope="session")
def name_node():
    """Start the servers, and yield the NameNode's port."""
    driver("hdfs_native")
    java = program("java")
    if not all(each.exists() for each in (_HADOOP, *_JERSEY)):
        missing("Hadoop (see .ci/install-hdfs)")
    with server_folder() as folder:
        copytree(_HADOOP, folder / "jars")  # the server's user may not be let into the checkout
        (folder / "webapps/static").mkdir(parents=True)
        for name in ("hdfs", "datanode"):
            (folder / f"webapps/{name}/WEB-INF").mkdir(parents=True)
            (folder / f"webapps/{name}/WEB-INF/web.xml").write_text("<web-app/>")
        (folder / "log4j.properties").write_text(
            "log4j.rootLogger=INFO,out\n"
            "log4j.appender.out=org.apache.log4j.ConsoleAppender\n"
            "log4j.appender.out.layout=org.apache.log4j.SimpleLayout\n"
        )
        (folder / "hosts").write_text(f"{HOST} localhost {os.uname().nodename}\n")
        run = [
            java,
            *("-Xmx256m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData"),
            f"-Djava.io.tmpdir={folder}",
            f"-Djdk.net.hosts.file={folder}/hosts",  # so that it asks no name server
            f"-DHADOOP_USER_NAME={OWNER}",
            "--add-opens=java.base/java.lang=ALL-UNNAMED",
            *("-cp", os.pathsep.join(map(str, [folder, *_JERSEY, folder / "jars/*"]))),
        ]

        def command(port):
            _configure(folder, port)
            return [*run, f"{_SERVERS}.namenode.NameNode"]

        prepare([*command(8020), "-format"], folder)
        data_node = [*run, f"{_SERVERS}.datanode.DataNode"]
        with (
            serving(command, folder, "Starting CacheReplicationMonitor", signal.SIGKILL) as port,
            serving(lambda _: data_node, folder, "Successfully sent block report", signal.SIGKILL),
        ):
            yield port


@pytest.fixture
def hdfs(name_node, monkeypatch, tmp_path):
    monkeypatch.setenv("HADOOP_CONF_DIR", str(tmp_path))
    monkeypatch.setenv("HADOOP_USER_NAME", OWNER)
    client = driver("hdfs_native").Client(f"hdfs://{HOST}:{name_node}")
    folder = f"/landing{next(_NUMBERS)}"
    client.mkdirs(folder)
    return Hdfs(name_node, client, folder)
