"""Failures with the same last error form one group, and different errors never do."""

import pytest

from dawnline.core.baselines.monitor.log_excerpts import LogExcerpts
from dawnline.core.workspace.workspace import Workspace
from tests.projects import DAY, midnight_tasks


def groups(n):
    return [
        [view.item or view.node for view in each.instances] for each in n.workspace.failure_groups.on_day(DAY)
    ]


def failed(night, keys="", **logs):
    n = night(midnight_tasks(**dict.fromkeys(logs, keys)), "pools: {default: 50}")
    n.tick()
    for name, log in logs.items():
        n.write_log(name, f"starting {name}\n{log}\n".encode())
    n.finish(*logs, code=1)
    return n


SAME = [
    ("load: line 1: psql: command not found", "report: line 7: psql: command not found"),
    ("error: cannot lock /run/load.lock", "error: cannot lock /run/report.lock"),
    ("2026-03-10 00:00:01,5 ERROR no route", "2026-03-10 00:07:02,9 ERROR no route"),
    ("error: no reply after 3.1s at 00:00:04", "error: no reply after 30 s at 00:01:09"),
    ("error: pid 41 died, request_id=a81f", "error: pid 977 died, request_id=77c0"),
    ("failed: 123e4567-e89b-12d3-a456-426614174000", "failed: 00000000-e89b-12d3-a456-42661417ffff"),
    ("error: cannot load the file", "error: cannot load the file"),
]
DIFFERENT = [
    ("error: port 5432 refused", "error: port 5433 refused"),
    ("error: 10.0.0.1 refused", "error: 10.0.0.2 refused"),
    ("error: HTTP 404", "error: HTTP 500"),
    ("ORA-00942 error", "ORA-01017 error"),
    ("error: no table t1", "error: no table t2"),
    ("error: no table load_a", "error: no table report_a"),
    (f"error: {'x ' * 300}full", f"error: {'x ' * 300}locked"),
    ("error: job copy_1 died", "error: job sort_2 died"),
    ("disk is full", "wrong password"),
]


@pytest.mark.parametrize(("first", "second"), SAME + DIFFERENT, ids=range(len(SAME + DIFFERENT)))
def test_errors_belong_together_if_only_ids_times_or_their_own_names_differ(night, first, second):
    n = failed(night, load=first, report=second)
    assert len(groups(n)) == (1 if (first, second) in SAME else 2)


def test_the_largest_group_is_first_and_each_log_is_read_once(night, monkeypatch):
    monkeypatch.setenv("TOKEN", "s3cret-value")
    refused = "error: s3cret-value was refused"
    n = failed(night, "env: {T: '${env:TOKEN}'}", a="error: disk full", b=refused, c=refused)
    assert groups(n) == [["b", "c"], ["a"]]
    with monkeypatch.context() as patch:
        patch.delattr(LogExcerpts, "of_instance")
        error = n.workspace.failure_groups.on_day(DAY)[0].error
    assert "was refused" in error
    assert "s3cret" not in error
    n.operate("rerun", "a")
    n.write_log("a", refused.encode())
    n.finish("a", code=1)
    assert groups(n) == [["a", "b", "c"]]


def test_a_running_loop_is_listed_by_its_items_and_an_ended_one_as_itself(night):
    n = night(midnight_tasks(loop="for_each: [x, y]", a="", slow="timeout: 1m", slower="timeout: 2m"))
    n.tick()
    for name in ("loop[x]", "a"):
        n.write_log(name, b"error: connection refused\n")
        n.finish(name, code=1)
    assert groups(n) == [["a", "x"]]
    n.finish("loop[y]")
    n.go_to("00:05")
    assert groups(n) == [["loop", "a"], ["slow", "slower"]]


@pytest.mark.slow
def test_the_place_of_a_statement_and_the_query_of_a_check_make_no_difference(shell):
    nodes = """
        a: {sql: {connection: db, file: first.sql}}
        b: {sql: {connection: db, text: select * from absent}}
        c: {sql: {connection: db, text: select * from other}}
        d: {check: {connection: gone, sql: select 1 from t, max_checks: 1}}
        e: {check: {connection: gone, sql: select 2 from u, max_checks: 1}}
    """
    settings = "connections: {db: {type: sqlite, path: a.db}, gone: {type: sqlite, path: first.sql}}"
    dawnline = shell(nodes, settings, {"first.sql": "select 1;\nselect * from absent"})
    dawnline("run", "--day", str(DAY))
    with Workspace.open(dawnline.root) as workspace:
        found = workspace.failure_groups.on_day(DAY)
    assert sorted(sorted(view.node for view in each.instances) for each in found) == [
        ["a", "b"],
        ["c"],
        ["d", "e"],
    ]
