"""`test`, `check`, `compare` and `plan` on nodes that read results or loop. Outside data stays text."""

import pytest

from tests.commands import PAST

pytestmark = pytest.mark.slow

TEXT = """~ O'Neil "x" \\ $(touch run) `touch run` ${env:HOME} $${ $bizdate 100% %24 [b]*; --"""
NODES = """
    survey: {shell: 'echo mode=full >> "$DAWNLINE_RESULT"'}
    export:
      for_each: "${result:survey:region}"
      params: {mode: "${result:survey:mode}", size: "${result:survey:size:-${bizdate}}"}
      env: {FILE: "${item}.csv"}
      shell: printf '%s\\n' "item=$item" "mode=$1" "file=$FILE" >> "$DAWNLINE_RESULT"
    listed: {for_each: [eu, us], shell: "true"}
    arrived: {for_each: [eu], check: {path: "${item}.csv"}}
    loaded:
      for_each: [eu]
      check: {connection: db, sql: "select length('${item}') > 1"}
    counted: {for_each: [1], check: {connection: db, sql: "select ${item}"}}
    equal:
      for_each: [eu]
      compare:
        source: {file: "${item}*.csv", where: "name = '${item}'"}
        target: {file: other.csv}
        row_count: exact
    filtered:
      for_each: [1]
      compare: {source: {file: other.csv, where: "id > ${item}"}, target: {file: other.csv}, row_count: exact}
"""


@pytest.fixture
def dawnline(shell):
    quoted = TEXT.replace('"', '""')
    files = {f"{TEXT}.csv": f'id,name\n1,"{quoted}"\n2,b\n', "other.csv": "id,name\n1,eu\n", "a.db": ""}
    return shell(NODES, "connections: {db: {type: sqlite, path: a.db}}", files)


def test_a_task_gets_the_given_data_as_text_and_its_results_are_shown(dawnline):
    found = dawnline.json("test", "export", "--item", TEXT, "--result", f"survey:mode={TEXT}", "--day", PAST)
    assert found["results"] == {"item": [TEXT], "mode": [TEXT], "file": [f"{TEXT}.csv"]}
    assert (found["params"]["mode"], found["params"]["size"].isdigit()) == (TEXT, True)
    assert not (dawnline.root / "run").exists()
    assert "Result mode = full\n" in dawnline("test", "survey").err
    assert dawnline.json("test", "listed")["id"].endswith("[eu]")


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["export"], "--item VALUE"),
        (["export", "--item", "eu"], "--result survey:mode=VALUE"),
        (["export", "--result", "survey:mod=a"], "did you mean 'survey:mode'?"),
        (["survey", "--item", "eu"], "has no for_each"),
    ],
)
def test_a_value_that_is_missing_is_asked_for(dawnline, arguments, advice):
    reply = dawnline("test", *arguments)
    assert (reply.code, advice in reply.err) == (2, True)


def test_a_check_takes_data_as_text(dawnline):
    assert dawnline("check", "arrived", "--item", TEXT).code == 0
    assert dawnline("check", "loaded", "--item", TEXT).code == 0
    reply = dawnline("check", "counted", "--item", "1=1")
    assert (reply.code, "only a number" in reply.out) == (3, True)


def test_a_comparison_takes_data_as_text(dawnline):
    reply = dawnline("compare", "equal", "--item", TEXT)
    assert (reply.code, "\ufdd0" in reply.out) == (0, False)
    assert "does not exist" in dawnline("compare", "equal", "--item", "oth?r").err
    reply = dawnline("compare", "filtered", "--item", "0 or true")
    assert (reply.code, "only a number" in reply.err) == (3, True)


def test_the_plan_shows_a_reference_as_it_is_written(dawnline):
    [planned] = dawnline.json("plan", "--node", "export")
    assert planned["params"] == {"mode": "${result:survey:mode}", "size": "${result:survey:size:-${bizdate}}"}
