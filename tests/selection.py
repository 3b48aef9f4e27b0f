"""Decides which tests `make test` runs: those that need no server and are not slow."""

import pytest

# The fixtures that start a server, and the parameters by which a test asks for one.
_SERVER_FIXTURES = {
    "postgres_admin",
    "mysql_admin",
    "server",
    "ftp_server",
    "sftp_server",
    "s3_server",
    "name_node",
    "oss_hdfs",
    "redis",
    "cluster",
}
_SERVER_PARAMETERS = {"postgres", "mysql", "ftp", "ftps", "sftp", "s3", "oss", "hdfs", "oss_hdfs"}


def pytest_configure(config):
    config.addinivalue_line("markers", "server: starts a server that Python's packages do not bring")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
        words = {value for value in parameters if isinstance(value, str)}
        if words & _SERVER_PARAMETERS or _SERVER_FIXTURES.intersection(item.fixturenames):
            item.add_marker("server")
