"""Decides which tests `make test` runs: those that need no server and are not slow."""

import re

import pytest

# The fixtures that start a server, and the words in the name of a test that asks for one while it runs.
_SERVER_FIXTURES = {
    "postgres_admin",
    "mysql_admin",
    "clickhouse_server",
    "dbt",
    "server",
    "ftp_server",
    "sftp_server",
    "ssh_server",
    "podman_storage",
    "s3_server",
    "name_node",
    "spark_server",
    "oss_hdfs",
    "redis",
    "snowflake_server",
    "bigquery_server",
    "cluster",
    "trino_server",
}
_SERVER_WORDS = {"postgres", "mysql", "mariadb", "ftp", "ftps", "sftp", "s3", "oss", "hdfs"}


def pytest_configure(config):
    config.addinivalue_line("markers", "server: starts a server that Python's packages do not bring")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        words = set(re.findall("[a-z0-9]+", item.name))
        asks_by_name = "request" in item.fixturenames and words & _SERVER_WORDS
        if asks_by_name or _SERVER_FIXTURES.intersection(item.fixturenames):
            item.add_marker("server")
