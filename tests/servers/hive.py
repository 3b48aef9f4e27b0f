"""A real Spark Thrift server with a Hive metastore, started once in a test process."""

import os
import re
import signal
import socketserver
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from shutil import copytree

import pytest

from tests.servers.java import JavaServer
from tests.servers.running import HOST, driver, missing, program, server_folder

USER = "etl"
PASSWORD = "sp4rk-s3cret"
TIME_ZONE = "America/New_York"  # It is not UTC, and one of its hours occurs twice in a year.
_SPARK = Path(__file__).parents[2] / ".servers/spark"
_LOG_SETTINGS = """
rootLogger.level = warn
rootLogger.appenderRef.out.ref = out
appender.out.type = Console
appender.out.name = out
logger.service.name = org.apache.hive.service.cli.thrift
logger.service.level = info
logger.statements.name = org.apache.spark.sql.hive.thriftserver.SparkExecuteStatementOperation
logger.statements.level = info
logger.tasks.name = org.apache.spark.executor.Executor
logger.tasks.level = info
"""
# It sleeps in each row, so it holds Spark's only core but uses no processor time.
SLOW_QUERY = "select id from range(1000000) where reflect('java.lang.Thread', 'sleep', 20L) = ''"


@dataclass(frozen=True)
class SparkServer:
    settings: dict  # the keys of a connection to it
    folder: Path

    @property
    def log(self):
        return (self.folder / "output.log").read_text(errors="replace")

    def is_running_a_task(self):
        """Return whether Spark's executor is at work, whatever the state of the operation is."""
        _, has_started, later = self.log.rpartition("Running task")
        return bool(has_started) and not re.search("Finished task|killed task|Exception in task", later)

    def running_tags(self):
        """Return the tag of SLOW_QUERY if its task is running."""
        for _ in range(10):  # Spark tells its executor to stop a task, and does not wait for it.
            if not self.is_running_a_task():
                return []
            time.sleep(0.1)
        return re.findall(rf"Submitting query '{re.escape(SLOW_QUERY)}\n-- (.*)' with", self.log)[-1:]


class _PasswordCheck(socketserver.BaseRequestHandler):
    """Answers the LDAP bind with which Spark checks a password."""

    def handle(self):
        request = self.request.recv(4096)
        result_code = 0 if PASSWORD.encode() in request else 49  # 49 means "invalid credentials".
        self.request.sendall(bytes([0x30, 12, 2, 1, 1, 0x61, 7, 10, 1, result_code, 4, 0, 4, 0]))
        self.request.recv(4096)


@contextmanager
def _ldap_server():
    with socketserver.ThreadingTCPServer((HOST, 0), _PasswordCheck) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"ldap://{HOST}:{server.server_address[1]}"
        finally:
            server.shutdown()


@contextmanager
def running_spark(memory="700m", compiler="-XX:TieredStopAtLevel=1"):
    """Start Spark with one core, and yield a SparkServer. By default, Java uses only its quick compiler."""
    driver("impala")
    program("java")
    if not _SPARK.exists():
        missing("Spark (see .ci/install-spark)")
    with server_folder() as folder, _ldap_server() as ldap_url:
        copytree(_SPARK, folder / "spark")  # The server's user may not be let into the checkout.
        (folder / "log4j2.properties").write_text(_LOG_SETTINGS)
        (folder / "hosts").write_text(f"{HOST} localhost {os.uname().nodename}\n")
        java_options = [
            *(compiler, "-XX:+UseSerialGC", "-XX:-UsePerfData"),
            *("-XX:+UnlockDiagnosticVMOptions", "-XX:-BytecodeVerificationRemote"),  # It starts sooner.
            f"-Djava.io.tmpdir={folder}",
            f"-Djdk.net.hosts.file={folder}/hosts",  # With this file, Java asks no name server.
            f"-Dlog4j2.configurationFile={folder}/log4j2.properties",
        ]
        spark = {
            "spark.ui.enabled": "false",
            "spark.sql.adaptive.enabled": "false",
            "spark.sql.shuffle.partitions": 1,
            "spark.sql.session.timeZone": TIME_ZONE,
        }

        def command(port):
            hive = {
                "hive.server2.thrift.bind.host": HOST,
                "hive.server2.thrift.port": port,
                "hive.server2.authentication": "LDAP",
                "hive.server2.authentication.ldap.url": ldap_url,
                "hive.server2.enable.doAs": "false",
                "hive.exec.scratchdir": folder / "scratch",
                "javax.jdo.option.ConnectionURL": "jdbc:derby:memory:metastore;create=true",
            }
            return [
                *("env", f"SPARK_HOME={folder}/spark", f"SPARK_LOCAL_IP={HOST}"),
                *("bash", folder / "spark/bin/spark-submit", "--master", "local[1]"),
                *("--driver-memory", memory, "--driver-java-options", " ".join(java_options)),
                *(f"--conf={key}={value}" for key, value in spark.items()),
                *("--class", "org.apache.spark.sql.hive.thriftserver.HiveThriftServer2", "spark-internal"),
                *(word for key, value in hive.items() for word in ("--hiveconf", f"{key}={value}")),
            ]

        with JavaServer(command, folder, "CLIService ", signal.SIGKILL) as process:
            settings = {"host": HOST, "port": str(process.port), "user": USER, "password": PASSWORD}
            yield SparkServer(settings, folder)


@pytest.fixture(scope="session")
def spark_server():
    with running_spark() as server:
        yield server
