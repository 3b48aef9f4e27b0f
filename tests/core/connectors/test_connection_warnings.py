"""`validate` warns where a connection does not verify its server, or ignores a certificate."""

import json

import pytest

KAFKA = {"type": "kafka", "host": "localhost"}
SFTP = {"type": "sftp", "host": "localhost", "user": "shop", "password": "${env:PASSWORD}"}
BUCKET = {"bucket": "lake", "access_key": "${env:KEY}", "secret_key": "${env:SECRET}"}


def warnings_for(shell, settings):
    dawnline = shell("a: {shell: 'true'}", f"connections:\n  partner: {json.dumps(settings)}\n")
    return dawnline.json("validate")["warnings"]


@pytest.mark.parametrize(
    ("settings", "advice"),
    [
        (KAFKA | {"tls": True, "ssl_check_hostname": False}, "check_hostname: true"),
        (KAFKA | {"ca_file": "ca.pem", "tls": False}, "tls: true"),
        (KAFKA | {"ca_file": "ca.pem", "security_protocol": "plaintext"}, "SSL or SASL_SSL"),
        (KAFKA | {"cert_file": "me.pem", "security_protocol": "SASL_PLAINTEXT"}, "'cert_file' is not used"),
        (SFTP, "'host_key' or 'known_hosts'"),
        (BUCKET | {"type": "s3", "endpoint": "http://localhost", "ca_file": "ca.pem"}, "https://"),
        (BUCKET | {"type": "oss", "endpoint_url": "HTTP://localhost", "ca_file": "ca.pem"}, "https://"),
        (BUCKET | {"type": "oss_hdfs", "endpoint": "https://localhost"}, "does not verify"),
    ],
)
def test_an_unverified_server_gets_a_warning_with_advice(shell, settings, advice):
    (warning,) = warnings_for(shell, settings)
    assert warning.startswith("dawnline.yaml:")
    assert "partner" in warning
    assert advice in warning


@pytest.mark.parametrize(
    "settings",
    [
        KAFKA,
        KAFKA | {"check_hostname": False},
        KAFKA | {"ca_file": "ca.pem"},
        KAFKA | {"ca_file": "ca.pem", "tls": False, "security_protocol": "SSL"},
        SFTP | {"known_hosts": "~/.ssh/known_hosts"},
        SFTP | {"host_key": "${env:HOST_KEY}"},
        {"type": "ftp", "host": "localhost", "tls": True},
        BUCKET | {"type": "s3", "endpoint": "localhost", "ca_file": "ca.pem"},
        BUCKET | {"type": "s3", "endpoint": "http://localhost"},
    ],
)
def test_other_connections_get_no_warning(shell, settings):
    assert warnings_for(shell, settings) == []
