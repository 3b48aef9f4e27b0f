"""A check that cannot reach its database, under a real engine."""

import sqlite3
from contextlib import closing

import pytest

from tests.commands import PAST, wait_until


@pytest.mark.slow
@pytest.mark.parametrize(
    ("check", "node"),
    [("", ""), ("max_checks: 1", "retries: 100, retry_delay: 1s")],
    ids=["probes", "retries"],
)
def test_the_event_names_the_cause_and_ends_when_a_probe_works(shell, check, node):
    dawnline = shell(
        f"""
        arrived:
          {{check: {{connection: db, sql: select count(*) from t, every: 1s, {check}}},
           valid_until: 2025-12-31, expected: 1m, {node}}}
        """,
        """
        connections: {db: {type: sqlite, path: a.db}}
        baselines: {m: {nodes: [arrived], committed: '06:00'}}
        """,
        {"a.db": "this is not a database, and it is long enough to be read as one"},
    )
    dawnline.serve()
    dawnline.start("run", "--day", PAST)

    def events():
        return dawnline.json("events", "--day", PAST)

    (event,) = wait_until(events)
    assert (event["kind"], event["baselines"], event["state"]) == ("error", ["m"], "open")
    assert "not a database" in event["text"]
    (row,) = dawnline.json("baselines", "--day", PAST)
    assert row["blocked_by"] == [event["instance"]]

    with closing(sqlite3.connect(dawnline.root / "b.db")) as connection:
        connection.execute("create table t (id)")
    (dawnline.root / "b.db").replace(dawnline.root / "a.db")
    wait_until(lambda: events()[0]["state"] == "resolved")
    assert (len(events()), dawnline.json("baselines", "--day", PAST)[0]["blocked_by"]) == (1, [])
