import signal

import pytest

from dawnline.core.store import lease
from tests.commands import Shell
from tests.projects import Night, write_project

pytest_plugins = [
    "tests.servers.bigquery",
    "tests.selection",
    "tests.servers.clickhouse",
    "tests.servers.databases",
    "tests.servers.dbt",
    "tests.servers.file_servers",
    "tests.servers.hdfs",
    "tests.servers.hive",
    "tests.servers.kafka",
    "tests.servers.oss_hdfs",
    "tests.servers.podman",
    "tests.servers.redis",
    "tests.servers.smtp",
    "tests.servers.ssh",
    "tests.servers.trino",
    "tests.servers.snowflake",
    "tests.servers.webhook",
]

# A shell starts a background job with SIGINT ignored, which the commands that tests interrupt would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_generate_tests(metafunc):
    if "state_url" in metafunc.fixturenames and {"store", "engine"} & set(
        metafunc.definition.path.parts[-3:]
    ):
        metafunc.parametrize("state_url", ["sqlite", "postgres"], indirect=True)


@pytest.fixture(scope="session", autouse=True)
def _cache_folder_of_the_tests(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def state_url(request):
    """None for SQLite. The tests of the store and of the engine run on both databases."""
    return request.getfixturevalue("postgres_state") if getattr(request, "param", "") == "postgres" else None


@pytest.fixture
def night(tmp_path, monkeypatch, state_url):
    """Call it as `Night`, without the folder. Its engine is started unless `engine=False`."""
    monkeypatch.setattr(lease, "STALE_SECONDS", 3600)  # its engine beats only when the test ticks
    made = []

    def make(*arguments, engine=True, database=None, **options):
        database = database or (state_url and f"{state_url}_{len(made)}")
        made.append(Night(tmp_path / f"project{len(made) or ''}", *arguments, database=database, **options))
        return made[-1].start_engine() if engine else made[-1]

    yield make
    for each in made:
        each.close()


@pytest.fixture
def shell(tmp_path):
    """Call it as `write_project`, without the folder; or with nothing, for an empty folder."""
    made = []

    def make(*arguments, **options):
        root = tmp_path / f"shell{len(made) or ''}"
        root.mkdir()
        made.append(Shell(write_project(root, *arguments, **options) if arguments else root))
        return made[-1]

    yield make
    for each in made:
        each.close()
