import sqlite3
from contextlib import closing

import pytest

from tests.commands import PAST
from tests.servers.running import free_port


@pytest.mark.parametrize(
    ("path", "code", "detail"),
    [
        ("in/${bizdate}.csv", 0, "a file of 3 bytes"),
        ("in/", 0, "a folder"),
        ("in", 1, "a folder, not a file"),
        ("in/${bizdate}.csv/", 1, "a file, not a folder"),
        ("in/${bizdate}.csv/x", 1, "not there"),
        ("loop", 3, "could not tell"),
        ("${env:NOT_SET_ANYWHERE}", 3, "NOT_SET_ANYWHERE is not set"),
    ],
)
def test_one_probe_has_three_outcomes_and_touches_no_state(shell, path, code, detail):
    dawnline = shell(f"a: {{check: {{path: '{path}'}}}}", files={"in/20250309.csv": "abc"})
    (dawnline.root / "loop").symlink_to("loop")
    answer = dawnline.json("check", "a", "--day", PAST, code=code)
    assert (answer["ready"], detail in answer["detail"]) == (code == 0, True)
    assert dawnline("test", "a", "--day", PAST).code == min(code, 1)
    assert not (dawnline.root / ".dawnline").exists()


def test_a_single_probe_of_what_must_rest_is_two(shell):
    dawnline = shell("a: {check: {path: in/, unchanged_for: 50ms}}", files={"in/part": ""})
    assert "unchanged for" in dawnline.json("check", "a")["detail"]


def test_a_value_stays_text_in_a_query(shell):
    dawnline = shell(
        """
        a:
          check: {connection: w, sql: "select count(*) from t where x = '${v}'"}
          params: {v: "' or ''='"}
        """,
        "connections: {w: {type: sqlite, path: w.db}}",
    )
    with closing(sqlite3.connect(dawnline.root / "w.db")) as database:
        database.executescript("create table t(x); insert into t values ('other')")
    assert dawnline("check", "a").code == 1


def test_only_a_check_can_be_probed(shell):
    assert shell("a: {shell: x}")("check", "a").code == 2


@pytest.mark.slow
def test_connections_are_listed_and_tried_without_showing_a_password(shell):
    url = f"postgres://u:hunter2x@127.0.0.1:{free_port()}/d"
    dawnline = shell(
        "a: {check: {connection: w, sql: select 1}}",
        f"connections: {{w: {{type: sqlite, path: w.db}}, down: {{type: postgres, url: '{url}'}}}}",
        {"w.db": ""},
    )
    assert dawnline.json("connections")[0] == {"name": "w", "type": "sqlite", "nodes": ["a"]}
    found = dawnline.json("connections", "--test", code=3)
    assert ([each["ok"] for each in found], "hunter2x" in str(found)) == ([True, False], False)
