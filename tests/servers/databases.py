"""Real database servers. Each starts once in a test process, and each test gets an empty database on it.

Fixtures: `postgres`, `mysql`, and `server`, which runs a test on both.
"""

import signal
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from urllib.parse import quote

import pytest

from tests.servers.running import HOST, Server, driver, prepare, program, server_folder, serving

_ADMIN = "operator"
_NUMBERS = count()


@dataclass(frozen=True)
class Login:
    type: str  # as in dawnline.yaml
    port: int
    database: str | None = None
    user: str = "etl"
    password: str = "Tr0ub4dor@:/?#é&Quokka"
    host: str = HOST

    @property
    def url(self):
        scheme = "postgresql" if self.type == "postgres" else "mysql"
        return (
            f"{scheme}://{self.user}:{quote(self.password, safe='')}@{self.host}:{self.port}/{self.database}"
        )

    @property
    def settings(self):
        return {key: str(getattr(self, key)) for key in ("host", "port", "user", "password", "database")}

    def connect(self):
        """Return the driver's own connection, on which each statement commits."""
        address = {"host": self.host, "port": self.port, "user": self.user, "autocommit": True}
        if self.type == "postgres":
            return driver("psycopg").connect(**address, password=self.password, dbname=self.database)
        return driver("pymysql").connect(
            **address, password=self.password.encode(), database=self.database, ssl_disabled=True
        )

    def rows(self, *statements):
        """Run the statements, and return the rows of the last one."""
        with closing(self.connect()) as connection, connection.cursor() as cursor:
            for statement in statements:
                cursor.execute(statement)
            return list(cursor.fetchall()) if cursor.description else []

    def queries(self):
        """Return what the server shows of the other sessions in this database."""
        if self.type == "postgres":
            listing = "select query from pg_stat_activity where datname = current_database()"
            return [text for (text,) in self.rows(f"{listing} and pid <> pg_backend_pid()")]
        listing = "select info from information_schema.processlist where db = database()"
        return [text for (text,) in self.rows(f"{listing} and id <> connection_id()") if text]

    def is_running(self, text):
        return any(text in query for query in self.queries())


@pytest.fixture(scope="session")
def postgres_admin():
    with postgres_server() as admin:
        yield admin


@pytest.fixture(scope="session")
def _schemas(postgres_admin):
    return new_database(postgres_admin)


@pytest.fixture
def postgres_state(_schemas):
    """Return a URL for `database:`."""
    return f"{_schemas.url}?schema=state{next(_NUMBERS)}"


@contextmanager
def postgres_server(*, durable=False, certificates=None):
    with restartable_postgres(durable=durable, certificates=certificates) as (admin, _):
        yield admin


@contextmanager
def restartable_postgres(*, durable=False, certificates=None):
    driver("psycopg")
    initdb = program("initdb", *sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True))
    with server_folder() as folder:
        data = folder / "data"
        prepare([initdb, "-D", data, "-U", _ADMIN, "-E", "UTF8", "--no-locale", "--no-sync"], folder)
        rules = f"host all {_ADMIN} {HOST}/32 trust\nhost all all {HOST}/32 scram-sha-256\n"
        (data / "pg_hba.conf").write_text(rules)

        def command(port):
            options = ["-D", data, "-h", HOST, "-p", str(port), "-k", ""]
            if not durable:
                options.append("-F")
            if certificates:
                options += [
                    f"--ssl_cert_file={certificates.certificate}",
                    f"--ssl_key_file={certificates.key}",
                ]
                options.append("--ssl=on")
            return [Path(initdb).with_name("postgres"), *options]

        with Server(command, folder, "ready to accept connections", signal.SIGQUIT) as server:
            admin = Login("postgres", server.port, "postgres", _ADMIN, "")
            admin.rows(f"create user {Login.user} password '{Login.password}'")
            yield admin, server


@pytest.fixture(scope="session")
def mysql_admin():
    with mysql_server() as admin:
        yield admin


@contextmanager
def mysql_server(*, certificates=None):
    driver("pymysql")
    install, daemon = program("mariadb-install-db"), program("mariadbd")
    with server_folder() as folder:
        options = [
            "--no-defaults",
            f"--datadir={folder}/data",
            f"--tmpdir={folder}",
            "--innodb-log-file-size=4M",
            "--innodb-flush-log-at-trx-commit=0",
            "--debug-no-sync",
            "--skip-name-resolve",
        ]
        prepare([install, *options, "--auth-root-authentication-method=normal", "--skip-test-db"], folder)

        def command(port):
            address = [f"--bind-address={HOST}", f"--port={port}", f"--socket={folder}/socket"]
            if certificates:
                address += [f"--ssl-cert={certificates.certificate}", f"--ssl-key={certificates.key}"]
            return [daemon, *options, *address, "--character-set-server=utf8mb4"]

        with serving(command, folder, "ready for connections", signal.SIGKILL) as port:
            admin = Login("mysql", port, None, "root", "")
            admin.rows(f"create user {Login.user} identified by '{Login.password}'")
            yield admin


def new_database(admin):
    """Create an empty database, and return its owner's login."""
    login = replace(admin, database=f"shop{next(_NUMBERS)}", user=Login.user, password=Login.password)
    if admin.type == "postgres":
        admin.rows(f"create database {login.database} owner {login.user}")
    else:
        admin.rows(f"create database {login.database}", f"grant all on {login.database}.* to {login.user}")
    return login


@pytest.fixture
def postgres(postgres_admin):
    login = new_database(postgres_admin)
    yield login
    postgres_admin.rows(f"drop database {login.database} with (force)")


@pytest.fixture
def mysql(mysql_admin):
    return new_database(mysql_admin)


@pytest.fixture(params=["postgres", "mysql"])
def server(request):
    return request.getfixturevalue(request.param)
