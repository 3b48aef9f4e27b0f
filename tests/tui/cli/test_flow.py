"""Results, conditions and loops in the commands, with real processes."""

import subprocess
from contextlib import closing

import pytest

from dawnline.core.common.command_hints import command_for_id
from tests.commands import PAST, Shell, is_alive, wait_until
from tests.projects import write_project

pytestmark = pytest.mark.slow

ODD = ["-x y", "[red]x[/]", 'it\'s "$(id)" ${env:HOME}', "a\x1b[2Jb"]
EXPORT = f"export@{PAST}T02:00"
NODES = r"""
    survey: &task {schedule: daily 02:00, shell: 'cat results.txt >> "$DAWNLINE_RESULT"'}
    export:
      <<: *task
      for_each: "${result:survey:region}"
      params: {file: "${item}.csv"}
      shell: printf 'doing %s' "$item"; [ "$item" != us ] || exit 4
    top_up: {<<: *task, when: {value: "${result:survey:mode}", is_not: full}}
    typo: {<<: *task, params: {mode: "${result:survey:mod}"}}
    publish: {<<: *task, after: [export, top_up], run_if: none_failed}
"""


@pytest.fixture(scope="module")
def dawnline(tmp_path_factory):
    """Tests share this project, so they must not change it."""
    results = "mode=full\n" + "".join(f"region={each}\n" for each in ["us", *ODD])
    with closing(
        Shell(write_project(tmp_path_factory.mktemp("flow"), NODES, "", {"results.txt": results}))
    ) as made:
        made("run", "--day", PAST)
        yield made


def test_show_gives_results_and_items(dawnline):
    assert dawnline.json("show", f"survey@{PAST}")["results"] == {"mode": ["full"], "region": ["us", *ODD]}
    items = dawnline.json("show", EXPORT)["items"]
    assert items[0] == {"item": "us", "state": "failed", "attempts": 1, "exit_code": 4}
    assert [each["item"] for each in items[1:]] == ODD
    assert dawnline.json("show", f"top_up@{PAST}")["dry_run_reason"] == "condition"
    assert [each["item"] for each in dawnline.json("ls", "--day", PAST)] == [None] * 5


@pytest.mark.parametrize("value", ODD)
def test_an_odd_item_is_found_by_its_value_and_by_its_id(dawnline, value):
    full_id = f"{EXPORT}[{value}]"
    for words in ([EXPORT, "--item", value], [full_id], [f"export@{PAST}", "--item", full_id]):
        assert dawnline.json("logs", *words)["text"] == f"doing {value}"
    assert dawnline.json("show", full_id)["params"] == {"file": f"{value}.csv"}


@pytest.mark.parametrize("value", ODD)
def test_a_suggested_command_passes_the_id_through_a_shell_unchanged(value):
    script = 'dawnline() { printf %s "$2"; }; ' + command_for_id("rerun", f"{EXPORT}[{value}]")
    assert subprocess.check_output(["bash", "-c", script], text=True) == f"{EXPORT}[{value}]"


@pytest.mark.parametrize(
    "words",
    [["show", EXPORT], ["show", f"survey@{PAST}"], ["logs", EXPORT], ["grep", "doing", "--day", PAST]],
    ids=lambda words: words[0],
)
def test_odd_values_stay_text(dawnline, words):
    printed = dawnline(*words).out
    assert all(value.replace("\x1b", r"\x1b") in printed for value in ODD)
    assert not {"\x1b", "\ufdd0", "\ufdd1"} & set(printed)


def test_logs_of_a_loop_have_headings_and_an_attempt_that_could_not_start_says_why(dawnline):
    assert dawnline("logs", EXPORT).out.startswith(
        f"==> {EXPORT}[us], failed, exit code 4 <==\ndoing us\n==> "
    )
    reply = dawnline("logs", f"typo@{PAST}")
    assert (reply.code, "did you mean 'mode'?" in reply.err) == (3, True)


def test_why_gives_the_value_of_a_condition_and_the_command_for_a_failed_loop(dawnline):
    (cause,) = dawnline.json("why", f"top_up@{PAST}")["causes"]
    assert (cause["kind"], "is 'full'" in cause["text"]) == ("skipped", True)
    assert dawnline("why", f"publish@{PAST}").out.endswith(f"\n  dawnline rerun {EXPORT}\n")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["logs", f"survey@{PAST}", "--item", "us"], "it is not a loop"),
        (["kill", "export", "--item", "us"], "has no items"),
        (["rerun", EXPORT, "--item", "usa"], "did you mean 'us'?"),
        (["rerun", EXPORT, "--item", "us", "--all-items"], "not both"),
        (["rerun", f"survey@{PAST}", "--all-items"], "needs a loop"),
        (["rerun", f"{EXPORT}[us]", "--item", "us"], "already an item"),
        (["logs", EXPORT, "--attempt", "1"], "give --item too"),
    ],
)
def test_a_wrong_use_is_a_clear_error(dawnline, words, cause):
    reply = dawnline(*words)
    assert (reply.code, cause in reply.err) == (2, True), reply.err


def test_graph_and_plan_show_the_rules_and_the_results(dawnline):
    graph = dawnline.json("graph")
    assert ["survey", "export", ["region"]] in graph["result_edges"]
    assert graph["flow"]["top_up"] == {"when": {"value": "${result:survey:mode}", "is_not": ["full"]}}
    assert "export [for_each ${result:survey:region}] (result region)" in dawnline("graph").out
    assert '-->|"result region"|' in dawnline("graph", "--format", "mermaid").out
    assert "run_if none_failed" in dawnline("plan").out


def test_one_item_and_then_the_whole_loop_are_killed_while_its_logs_are_followed(shell):
    dawnline = shell("""
        slow:
          schedule: manual
          for_each: [a, b, c, d]
          max_parallel: 2
          shell: echo "I am $item"; echo $$ > "$item.pid"; exec sleep 600
    """)
    run = dawnline.start("run", "--day", PAST, "--node", "slow")
    pids = {name: int(dawnline.read(f"{name}.pid")[0]) for name in "ab"}
    loop = f"slow@{PAST}"
    follower = dawnline.start("logs", loop, "--follow")
    wait_until(lambda: "I am a" in follower.output.read_text())
    assert "0 of 4 items succeeded, 2 running, 2 queued" in dawnline("ls", "--day", PAST).out

    dawnline.json("kill", loop, "--item", "a", "--yes")
    assert [is_alive(pid) for pid in pids.values()] == [False, True]
    pids["c"] = int(dawnline.read("c.pid")[0])
    assert list(dawnline.json("kill", loop, "--yes")["items"].values()) == [["b", "c", "d"]]

    assert not any(map(is_alive, pids.values()))
    assert {each["state"] for each in dawnline.json("show", loop)["items"]} == {"killed"}
    assert (run.wait(60), follower.wait(60)) == (1, 0)
    assert [line for line in follower.output.read_text().splitlines() if "I am" in line] == [
        f"I am {each}" for each in "abc"
    ]


def test_each_item_of_a_comparison_has_its_own_report(shell):
    nodes = """
        agree:
          for_each: [eu, us]
          compare: {source: {file: "${item}.csv"}, target: {file: all.csv}, row_count: true}
    """
    dawnline = shell(nodes, "", {"eu.csv": "id\n1\n", "us.csv": "id\n1\n2\n", "all.csv": "id\n1\n"})
    dawnline("run", "--day", PAST)
    assert dawnline.json("report", f"agree@{PAST}", "--item", "eu")["passed"]
    assert not dawnline.json("report", f"agree@{PAST}[us]", code=1)["passed"]
    assert "name one with --item" in dawnline("report", f"agree@{PAST}").err


def test_a_long_list_is_cut_in_the_text_but_not_in_the_json(shell):
    dawnline = shell("""
        survey: {shell: 'seq -f region=r%g 10000 >> "$DAWNLINE_RESULT"'}
        export: {for_each: "${result:survey:region}", shell: sleep 600, max_parallel: 1}
    """)
    dawnline.json("run", "--day", PAST, "--node", "survey")
    dawnline.start("run", "--day", PAST)
    loop = f"export@{PAST}"
    wait_until(lambda: "1 running" in dawnline("show", loop).out)
    for words in (
        ["show", loop],
        ["why", loop],
        ["show", f"survey@{PAST}"],
        ["pause", "export", "--dry-run"],
    ):
        assert 2 < len(dawnline(*words).out.splitlines()) < 30
    assert len(dawnline.json("show", loop)["items"]) == 10_000
    assert len(dawnline.json("show", f"survey@{PAST}")["results"]["region"]) == 10_000
