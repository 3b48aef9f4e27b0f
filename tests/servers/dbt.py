"""The real dbt, in the environment that `.ci/install-dbt` makes. Its usage tracking is off."""

from pathlib import Path

import pytest

from tests.servers.running import missing

NO_TRACKING = {"DO_NOT_TRACK": "1", "DBT_SEND_ANONYMOUS_USAGE_STATS": "false"}


def dbt_program():
    path = Path(__file__).parents[2] / ".servers/dbt/bin/dbt"
    return path.resolve() if path.exists() else missing("dbt (see .ci/install-dbt)")


@pytest.fixture
def dbt(monkeypatch):
    for name, value in NO_TRACKING.items():
        monkeypatch.setenv(name, value)
    return dbt_program()
