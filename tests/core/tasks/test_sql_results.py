"""A SQL task says why its query cannot be a result, and takes outside data only as text."""

import pytest

from dawnline.core.common.outside_data import mark_data
from dawnline.core.model.definitions import Connection
from dawnline.core.model.states import State
from dawnline.core.tasks.sql.definition import SqlTask
from tests.core.executors.site import Site

pytestmark = pytest.mark.slow


@pytest.fixture
def run_sql(tmp_path):
    site = Site(tmp_path)

    def run(text, **keys):
        connection = Connection("db", "sqlite", {"path": "a.db"})
        return site.run(SqlTask("db", text, "q.sql", result=True), connections={"db": connection}, **keys)

    yield run
    site.close()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("create table t (a int)", "needs a query"),
        ("select 1 + 1", "give it a name with `as`"),
        ("select 1 as a, 2 as a", "two columns have the name 'a'"),
        ("select 'a' || char(10) || 'b=1' as a", "has a line break"),
        ("select x'ff' as a", "is not UTF-8"),
        ("select hex(zeroblob(600000)) as a", "larger than 1 MB"),
        ("with n(i) as (select 1 union select i + 1 from n limit 10001) select i from n", "10,000 values"),
        ("select '${env:API}' as a", "the value of ${env:API}"),
    ],
)
def test_a_query_that_cannot_be_a_result_fails_and_says_why(run_sql, monkeypatch, text, cause):
    monkeypatch.setenv("API", "Zebra9x-77")
    outcome, log = run_sql(text)
    assert (outcome.state, outcome.exit_code, outcome.result) == (State.FAILED, 1, None)
    assert (outcome.reason[:6], cause in outcome.reason, "Zebra" in log) == ("q.sql:", True, False)


@pytest.mark.parametrize(
    ("name", "env"), [("n", {}), ("env:N", {"N": "$n"}), ("env:n", {}), ("bizdate", {"bizdate": "$n"})]
)
def test_data_outside_quotes_stops_the_script_before_it_begins(run_sql, tmp_path, name, env):
    text = f"create table t (a int); select ${{{name}}} as a"
    outcome, _ = run_sql(text, values={"n": mark_data("1 or 1=1")}, env=env)
    assert (outcome.state, "only a number" in outcome.reason) == (State.FAILED, True)
    assert not (tmp_path / "a.db").exists()
