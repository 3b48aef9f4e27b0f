"""The same as `scale`, with the state in a PostgreSQL server on this machine."""

from tests.benchmarks import large, scale
from tests.servers.databases import postgres_server


def run(folder):
    with postgres_server(durable=True) as admin:
        large.compare(folder, scale.MEASURES, admin)
