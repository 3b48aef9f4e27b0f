"""A CA that is given is used, and a certificate that is not verified gets a warning."""

import json
import socket
import ssl
import threading
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import pytest

from dawnline.core.common.errors import DawnlineError
from dawnline.core.executors.celery.broker import Broker, BrokerDownError
from dawnline.core.interfaces.connector import CONNECTORS
from dawnline.core.interfaces.session import DatabaseError
from tests.commands import wait_until
from tests.servers.certificates import make_certificates
from tests.servers.databases import mysql_server, new_database, postgres_server
from tests.servers.postgres_proxy import tls_proxy
from tests.servers.redis import redis_server
from tests.servers.running import HOST, driver, server_folder

NODE = "load: {shell: 'true'}"


@pytest.fixture(scope="module")
def files():
    with server_folder() as folder:
        yield make_certificates(folder)


@pytest.fixture(scope="module")
def tls_postgres(files):
    with postgres_server(certificates=files) as admin:
        yield new_database(admin)


@pytest.fixture(scope="module")
def tls_mysql(files):
    with mysql_server(certificates=files) as admin:
        yield new_database(admin)


@pytest.fixture(scope="module")
def tls_redis(files):
    with redis_server(certificates=files) as server:
        yield server


def connect(login, options):
    with closing(CONNECTORS[login.type].open_session({"url": f"{login.url}?{options}"}, Path())) as session:
        return session.run("select 1", keep=1).rows[0][0]


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("mysql", "ssl_ca={}"),
        ("mysql", "ssl-ca={}&ssl-mode=REQUIRED"),
        ("mysql", "ssl_mode=preferred&ssl_ca={}"),
        ("mysql", "ssl_mode=verify_identity&ssl_ca={}"),
        ("postgres", "sslrootcert={}"),
        ("postgres", "sslmode=allow&sslrootcert={}"),
        ("postgres", "sslmode=prefer&sslrootcert={}"),
        ("postgres", "sslmode=require&sslrootcert={}"),
        ("postgres", "sslmode=verify-full&sslrootcert={}"),
    ],
)
def test_a_database_must_be_signed_by_the_ca_that_is_given(request, files, kind, options):
    login = request.getfixturevalue(f"tls_{kind}")
    assert connect(login, options.format(files.ca)) == "1"
    with pytest.raises(DatabaseError, match="certificate verify failed"):
        connect(login, options.format(files.other_ca))
    with pytest.raises(DatabaseError, match=r"absent\.pem"):
        connect(login, options.format("/absent.pem"))


def test_a_ca_refuses_a_server_without_tls(server, files):
    option = {"postgres": "sslrootcert", "mysql": "ssl_ca"}[server.type]
    with pytest.raises(DatabaseError, match="SSL"):
        connect(server, f"{option}={files.ca}")


def test_a_ca_does_not_weaken_a_mode_from_the_environment(tls_postgres, files, monkeypatch):
    options = f"host=localhost&hostaddr={HOST}&sslrootcert={files.ca}"
    assert connect(tls_postgres, options) == "1"
    monkeypatch.setenv("PGSSLMODE", "verify-full")
    with pytest.raises(DatabaseError, match="does not match host name"):
        connect(tls_postgres, options)


def test_the_state_database_must_be_signed_by_its_ca(tls_postgres, files, shell):
    trusting = shell(NODE, f"database: {tls_postgres.url}?sslrootcert={files.ca}")
    assert trusting("deploy", "--yes").code == 0
    reply = shell(NODE, f"database: {tls_postgres.url}?sslrootcert={files.other_ca}")("deploy", "--yes")
    assert (reply.code, "certificate verify failed" in reply.err) == (3, True)


@pytest.mark.parametrize(("kind", "option"), [("postgres", "sslrootcert"), ("mysql", "ssl_ca")])
def test_a_comparison_uses_the_ca(request, files, shell, kind, option):
    login = request.getfixturevalue(f"tls_{kind}")
    login.rows("create table t (a int)")
    side = "{connection: crm, table: t}"
    nodes = f"same: {{compare: {{source: {side}, target: {side}, row_count: {{within: 0}}}}}}"
    replies = [
        shell(nodes, f"connections: {{crm: {{type: {kind}, url: '{login.url}?{option}={ca}'}}}}")(
            "test", "same"
        )
        for ca in (files.ca, files.other_ca)
    ]
    assert [reply.code for reply in replies] == [0, 1], replies
    assert "certificate verify failed" in replies[1].out


def test_a_query_does_not_hang_behind_a_proxy_with_large_tls_records(postgres_admin, files):
    """An older libpq waits on the socket while the end of the reply lies in the TLS library's buffer."""
    with tls_proxy(postgres_admin.port, files) as port:
        url = f"postgresql://{postgres_admin.user}@{HOST}:{port}/postgres?sslmode=require&gssencmode=disable"
        with closing(CONNECTORS["postgres"].open_session({"url": url}, Path())) as session:
            result = session.run("select repeat('x', 6000) from generate_series(1, 5)", keep=5)
            assert session.run("select 1", keep=1).rows, "the proxy has given up on the client"
    assert len(result.rows) == 5


def check_broker(url):
    with closing(Broker(url, Path())) as broker:
        broker.check()


def test_redis_is_verified_once_the_url_asks_for_it(tls_redis, files):
    url = tls_redis.url
    for accepted in (url, f"{url}?ssl_cert_reqs=none", f"{url}?ssl_ca_certs={files.ca}"):
        check_broker(accepted)
    for refused, cause in [
        (f"{url}?ssl_cert_reqs=required", "certificate verify failed"),
        (f"{url}?ssl_ca_certs={files.other_ca}", "certificate verify failed"),
        (f"{url.replace(HOST, 'localhost')}?ssl_ca_certs={files.ca}", "Hostname mismatch"),
        (f"{url}?ssl_ca_certs=/absent.pem", r"absent\.pem"),
        (f"{url}?ssl_cert_reqs=always", "ssl_cert_reqs must be"),
    ]:
        with pytest.raises(DawnlineError, match=cause) as raised:
            check_broker(refused)
        assert not isinstance(raised.value, BrokerDownError), "a worker would start, and try for ever"


@contextmanager
def tls_listener(files):
    """Give a port, and a list of what clients sent there after they had accepted the certificate."""
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(files.certificate, files.key)
    received = []

    def accept():
        with suppress(OSError), listener.accept()[0] as plain:
            plain.settimeout(30)
            with context.wrap_socket(plain, server_side=True) as client:
                received.append(client.recv(4))

    with socket.create_server((HOST, 0)) as listener:
        thread = threading.Thread(target=accept)
        thread.start()
        try:
            yield listener.getsockname()[1], received
        finally:
            listener.shutdown(socket.SHUT_RDWR)
            thread.join()


@pytest.mark.parametrize(
    ("host", "options", "is_accepted"),
    [
        (HOST, "", False),
        (HOST, "?ssl_ca_certs={ca}", True),
        (HOST, "?heartbeat=30&ssl_ca_certs={other_ca}", False),
        ("localhost", "?ssl_ca_certs={ca}", False),
        ("localhost", "?ssl_ca_certs={ca}&ssl_check_hostname=false", True),
        (HOST, "?ssl_cert_reqs=none", True),
    ],
)
def test_amqps_speaks_only_to_a_server_that_it_trusts(files, host, options, is_accepted):
    driver("celery")
    with tls_listener(files) as (port, received), pytest.raises(DawnlineError) as raised:
        check_broker(f"amqps://etl:Wombat@{host}:{port}/shop{options.format(**vars(files))}")
    assert (received == [b"AMQP"]) == is_accepted
    assert ("certificate verify failed" in str(raised.value)) != is_accepted


def settings_with(url):
    scheme = url.partition(":")[0]
    if scheme in ("postgres", "mysql"):
        return f"connections: {{crm: {json.dumps({'type': scheme, 'url': url})}}}"
    if scheme == "postgresql":
        return f"database: '{url}'"
    return f"database: postgresql://{HOST}:1/state\nexecutor: {{type: celery, broker: '{url}'}}"


@pytest.mark.parametrize(
    ("scheme", "options", "advice"),
    [
        ("postgres", "", None),
        ("postgres", "?sslmode=disable", None),
        ("postgres", "?sslmode=verify-full", None),
        ("postgres", "?sslmode=require&sslrootcert=/ca.pem", None),
        ("postgres", "?sslmode=${env:UNSET_MODE}", None),
        ("postgres", "?sslmode=require", "sslmode=verify-full"),
        ("postgres", "?sslmode=prefer", "sslmode=verify-full"),
        ("postgres", "?sslmode=disable&sslrootcert=/ca.pem", "sslmode=verify-full"),
        ("postgresql", "?sslmode=require", "sslmode=verify-full"),
        ("mysql", "", None),
        ("mysql", "?ssl_disabled=true", None),
        ("mysql", "?ssl_ca=/ca.pem", None),
        ("mysql", "?ssl-mode=REQUIRED", "ssl_ca"),
        ("mysql", "?ssl_cert=/me.pem", "ssl_ca"),
        ("mysql", "?ssl_ca=/ca.pem&ssl_verify_cert=false", "ssl_mode=verify_identity"),
        ("mysql", "?ssl_ca=/ca.pem&ssl_mode=disabled", "ssl_mode=verify_identity"),
        ("redis", "", None),
        ("rediss", "?ssl_cert_reqs=required", None),
        ("rediss", "?ssl_ca_certs=/ca.pem", None),
        ("rediss", "", "ssl_cert_reqs=required"),
        ("rediss", "?ssl_cert_reqs=CERT_NONE&ssl_ca_certs=/ca.pem", "ssl_cert_reqs=required"),
        ("rediss", "?ssl_check_hostname=false", "ssl_check_hostname=true"),
        ("amqp", "", None),
        ("amqps", "?ssl_ca_certs=/ca.pem", None),
        ("amqps", "", "ssl_check_hostname=true"),
    ],
)
def test_validate_warns_and_names_the_option(shell, scheme, options, advice):
    url = f"{scheme}://etl:Wombat${{env:UNSET_PASSWORD}}@{HOST}:1/0{options}"
    warnings = shell(NODE, settings_with(url)).json("validate")["warnings"]
    if advice is None:
        assert warnings == []
    else:
        [warning] = warnings
        assert warning.startswith("dawnline.yaml:")
        assert advice in warning
        assert "Wombat" not in warning


@pytest.mark.slow
@pytest.mark.parametrize("command", ["serve", "worker"])
def test_a_url_from_the_environment_is_warned_about_at_the_start(
    tls_postgres, tls_redis, shell, monkeypatch, command
):
    settings = """database: ${env:STATE}
executor: {type: celery, broker: "${env:BROKER}"}
connections: {crm: {type: postgres, url: "${env:STATE}"}, elsewhere: {type: mysql, url: "${env:UNSET}"}}"""
    dawnline = shell(NODE, settings)
    assert dawnline.json("validate")["warnings"] == []
    monkeypatch.setenv("STATE", f"{tls_postgres.url}?sslmode=require&schema={command}")
    monkeypatch.setenv("BROKER", tls_redis.url)
    assert dawnline("deploy", "--yes").code == 0
    process = dawnline.start(command)
    wait_until(lambda: " started" in process.output.read_text() or process.poll() is not None)
    output = process.output.read_text()
    for subject in ("database", "executor.broker", "connection 'crm'"):
        assert f"{subject}: the server's certificate is not verified" in output
    assert "Quokka" not in output
