from contextlib import ExitStack

import pytest

from tests.core.connectors.contract.entry import all_entries
from tests.core.connectors.contract.system import System
from tests.core.tasks.compare.desk import Comparer, Places
from tests.servers.running import HOST, driver

ENTRIES = all_entries()


def pytest_generate_tests(metafunc):
    if "connection_type" not in metafunc.fixturenames:
        return
    cases = []
    for type, entry in ENTRIES.items():
        marks = [getattr(pytest.mark, name) for name in entry.marks]
        if reason := entry.skips.get(metafunc.function.__name__):
            marks.append(pytest.mark.skip(reason=f"{type}: {reason}"))
        cases.append(pytest.param(type, marks=marks))
    metafunc.parametrize("connection_type", cases)


@pytest.fixture(scope="session")
def started_systems():
    return {}


@pytest.fixture(scope="session")
def cleanup():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def system(connection_type, started_systems, cleanup, request, tmp_path_factory, monkeypatch):
    monkeypatch.setenv("no_proxy", HOST)
    if connection_type not in started_systems:
        entry = ENTRIES[connection_type]()
        driver(entry.driver)
        folder = tmp_path_factory.mktemp(connection_type)
        settings = entry.start(request, folder, cleanup)
        started_systems[connection_type] = System(connection_type, entry, settings, folder)
    return started_systems[connection_type]


@pytest.fixture
def compare(system, tmp_path):
    """Call it with the keys under `compare:`. The connection `db` is the system."""
    comparer = Comparer(tmp_path)
    comparer.connections["db"] = system.keys()
    return comparer


@pytest.fixture
def places(compare, request):
    return Places(compare, request.getfixturevalue)
