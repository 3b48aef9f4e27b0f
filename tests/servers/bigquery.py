"""Starts the stand-in for BigQuery, which is in bigquery_api.py."""

import pytest

from tests.servers.replies import replying
from tests.servers.running import driver


@pytest.fixture(scope="session")
def bigquery_server():
    driver("google.cloud.bigquery")
    from tests.servers.bigquery_api import BigQueryStandIn

    server = BigQueryStandIn()
    with replying(server.reply) as server.endpoint:
        yield server
    server.close()
