"""ClickHouse's real engine, behind the HTTP front in clickhouse_front.py."""

import json
import signal
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import pytest

from tests.servers.running import HOST, Server, driver, missing, server_folder

PASSWORD = "Corr3ctHorse"
_ENVIRONMENT = Path(__file__).parents[2] / ".servers/clickhouse"
_FRONT = Path(__file__).with_name("clickhouse_front.py")
_NUMBERS = count()


@dataclass(frozen=True)
class ClickHouseDatabase:
    port: int
    name: str = "default"

    @property
    def settings(self):
        return {
            "host": HOST,
            "port": str(self.port),
            "user": "etl",
            "password": PASSWORD,
            "database": self.name,
        }

    def rows(self, sql):
        """Run a statement without the connector or the driver."""
        url = f"http://{HOST}:{self.port}/?database={self.name}&default_format=JSONCompactEachRow"
        urllib3 = driver("urllib3")
        headers = urllib3.make_headers(basic_auth=f"etl:{PASSWORD}")
        response = urllib3.request("POST", url, body=sql.encode(), headers=headers, timeout=60)
        assert response.status == 200, response.data
        return [json.loads(line) for line in response.data.splitlines()]

    def running_tags(self, word="sleepEachRow"):
        condition = f"query like '%{word}%' and query not like '%system.processes%'"
        rows = self.rows(f"select Settings['log_comment'] from system.processes where {condition}")
        return [tag for (tag,) in rows]

    def new_database(self):
        name = f"test{next(_NUMBERS)}"
        self.rows(f"create database {name}")
        return ClickHouseDatabase(self.port, name)


@contextmanager
def running_clickhouse(folder):
    """It speaks HTTPS if the folder has a server's certificate."""
    driver("clickhouse_connect")
    if not (_ENVIRONMENT / "installed").exists():
        missing("chDB (see .ci/install-clickhouse)")

    def command(port):
        return [_ENVIRONMENT / "bin/python", "-I", _FRONT, str(port)]

    with Server(command, folder, "ready for connections", signal.SIGKILL, may_be_root=True) as server:
        yield ClickHouseDatabase(server.port)


@pytest.fixture(scope="session")
def clickhouse_server():
    with server_folder() as folder, running_clickhouse(folder) as server:
        yield server


@pytest.fixture
def clickhouse(clickhouse_server, monkeypatch):
    """An empty database."""
    monkeypatch.setenv("no_proxy", HOST)
    return clickhouse_server.new_database()
