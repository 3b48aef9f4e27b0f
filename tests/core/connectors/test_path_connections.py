"""Connections for files, from the project's files to the command's answer."""

import json

import pytest

from tests.servers.file_servers import PASSWORD


def project(shell, settings, path="a"):
    check = json.dumps({"connection": "partner", "path": path})
    return shell(f"arrived: {{check: {check}}}", f"connections:\n  partner: {json.dumps(settings)}\n")


@pytest.mark.parametrize("kind", ["ftp", "sftp", "oss"])
def test_a_check_tells_absent_from_arrived(shell, request, kind):
    place = request.getfixturevalue(kind)
    spelling = {"user": "username", "secret_key": "access_key_secret", "endpoint": "endpoint_url"}
    settings = {spelling.get(key, key): value for key, value in place.settings.items()}
    run = project(shell, {"type": kind, **settings}, f"{place.prefix}a")
    assert run.json("check", "arrived", code=1)["detail"] == "not there"
    place.put("a")
    assert run.json("check", "arrived")["ready"] is True


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"type": "ftp", "host": f"ftp://shop:{PASSWORD}@localhost"}, "only the host's name"),
        ({"type": "ftp", "host": "localhost", "ca_file": "ca.pem"}, "needs tls: true"),
        ({"type": "ftp", "host": "localhost", "encoding": "gkb"}, "unknown encoding"),
        ({"type": "sftp", "host": "localhost", "user": "shop"}, "needs a 'password' or a 'key_file'"),
        ({"type": "sftp", "host": "localhost", "user": "a", "key": f"PRIVATE KEY {PASSWORD}"}, "goes in"),
        ({"type": "sftp", "host": "localhost", "user": "a", "password": "b", "host_key": "c"}, "public key"),
        ({"type": "s3", "bucket": "s3://lake"}, "only the bucket's name"),
        ({"type": "s3", "bucket": "lake", "endpoint": f"http://a:{PASSWORD}@localhost"}, "no login"),
        ({"type": "s3", "bucket": "lake", "secret_key": PASSWORD}, "needs both"),
        ({"type": "oss", "bucket": "lake", "endpoint": "localhost"}, "needs an 'access_key'"),
        ({"type": "oss", "bucket": "lake", "access_key": "a", "secret_key": "b"}, "'endpoint' is missing"),
    ],
)
def test_a_mistake_in_a_connection_is_named_without_its_secret(shell, settings, cause):
    reply = project(shell, settings)("validate")
    assert reply.code != 0
    assert cause in reply.out + reply.err
    assert PASSWORD not in reply.out + reply.err
