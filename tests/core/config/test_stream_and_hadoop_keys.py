import pytest

from tests.commands import PAST

CHECKS = {"kafka": "topic: orders, group: sync", "hdfs": "path: /x", "oss_hdfs": "path: /x"}


def project(shell, kind, keys, check=None):
    nodes = f"wait: {{check: {{connection: outside, {check or CHECKS[kind]}}}}}"
    return shell(nodes, f"connections:\n  outside: {{type: {kind}, {keys}}}")


@pytest.mark.parametrize("key", ["bootstrap_servers", "brokers", "servers"])
def test_brokers_may_be_listed_under_any_usual_key(shell, kafka, key):
    kafka.write("orders", 0, 1000)
    prompt = project(shell, "kafka", f"{key}: [{kafka.servers}]")
    assert "behind in 1 of 4" in prompt.json("check", "wait", "--day", PAST, code=1)["detail"]


@pytest.mark.parametrize(
    ("kind", "keys", "cause"),
    [
        ("kafka", "tls: true", "needs either 'bootstrap_servers' or a 'host'"),
        ("kafka", "brokers: 'etl:hunter2@localhost:1'", "a login goes in 'user' and 'password'"),
        ("kafka", "host: localhost, password: hunter2", "both 'user' and 'password'"),
        ("kafka", "host: localhost, tls: true, security_protocol: PLAINTEXT", "has no TLS"),
        ("hdfs", "user: etl", "needs either a 'url', or a 'host'"),
        ("hdfs", "url: 'http://localhost:9870'", "not WebHDFS"),
        ("oss_hdfs", "endpoint: localhost, bucket: lake", "needs an 'access_key'"),
    ],
)
def test_a_faulty_connection_is_explained(shell, kind, keys, cause):
    reply = project(shell, kind, keys)("validate")
    assert reply.code
    assert cause in reply.out + reply.err
    assert "hunter2" not in reply.out + reply.err
