"""fakesnow behind the front in snowflake_front.py, started once in a test process."""

import json
import subprocess
from contextlib import closing
from dataclasses import dataclass
from http.client import HTTPConnection
from itertools import count
from pathlib import Path

import pytest

from tests.commands import wait_until
from tests.servers.certificates import make_certificates
from tests.servers.running import HOST, driver, free_port, missing

PASSWORD = "Sn0wyP4ssword"
TOKEN = "T0kenOfTheTests"
_FAKESNOW = Path(__file__).parents[2] / ".servers/snowflake"
_NUMBERS = count()


@dataclass(frozen=True)
class SnowflakeServer:
    port: int
    tls_port: int
    plain_port: int  # This one has no front.
    ca: Path

    def new_settings(self):
        """Return the keys of a connection to a database that is still empty."""
        address = {"account": "org-test", "host": HOST, "port": str(self.port), "protocol": "http"}
        place = {"database": f"db{next(_NUMBERS)}", "schema": "dw"}
        return address | place | {"user": "etl", "password": PASSWORD}

    def history(self, public_key=None):
        """Return the front's sessions, queries and requests. `public_key` replaces the user's key."""
        with closing(HTTPConnection(HOST, self.port)) as connection:
            connection.request("POST" if public_key else "GET", "/front", public_key)
            return json.load(connection.getresponse())

    def running_tags(self):
        history = self.history()
        tags = {each["id"]: each["login"]["SESSION_PARAMETERS"]["QUERY_TAG"] for each in history["sessions"]}
        unfinished = [each for each in history["queries"] if each["status"] in ("RUNNING", "ABORTING")]
        return [tags[each["session"]] for each in unfinished if "system$wait" in each["text"]]


@pytest.fixture(scope="session")
def snowflake_server(tmp_path_factory):
    driver("snowflake.connector")
    if not (_FAKESNOW / "installed").exists():
        missing("fakesnow (see .ci/install-snowflake)")
    folder = tmp_path_factory.mktemp("fakesnow")
    log = folder / "output.log"
    port = free_port()
    tls_port = free_port()
    plain_port = free_port()
    ca = make_certificates(folder).ca
    front = Path(__file__).with_name("snowflake_front.py")
    # With -I, this folder's snowflake.py does not hide the driver's package.
    command = [
        _FAKESNOW / "bin/python",
        "-I",
        front,
        str(port),
        str(tls_port),
        str(plain_port),
        PASSWORD,
        TOKEN,
    ]
    environment = {"HOME": str(folder), "TMPDIR": str(folder)}
    with (
        log.open("wb") as output,
        subprocess.Popen(command, cwd=folder, env=environment, stdout=output, stderr=output) as process,
    ):
        try:
            wait_until(lambda: log.read_text().count("Uvicorn running") == 3 or process.poll() is not None)
            assert process.poll() is None, log.read_text()
            yield SnowflakeServer(port, tls_port, plain_port, ca)
        finally:
            process.kill()
