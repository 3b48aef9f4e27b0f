"""Assignment, branch, merge and for-each nodes: they are imported, and then really run."""

import json

import pytest

from tests.commands import PAST
from tests.core.importers.exports import DUCKDB, node, spec

ITEM = "${dag.foreach.current}"


def assignment(name, code, language="shell", *, as_json=False):
    content = json.dumps({"language": language, "content": code}) if as_json else code
    made = node(name, "CONTROLLER_ASSIGNMENT", content, datasource={"name": "odps_first", "type": "odps"})
    made["script"]["language"] = "json" if as_json else language
    return made


def variable(name, source):
    origin = {"name": "outputs", "type": "NodeOutput", "node": {"output": f"shop.{source}"}}
    return {"name": name, "scope": "NodeContext", "type": "Constant", "referenceVariable": origin}


def reading(made, **sources):
    variables = [variable(name, source) for name, source in sources.items()]
    made["script"]["parameters"] += variables
    return made | {"inputs": {"variables": [each["referenceVariable"] for each in variables]}}


def branch(name, *, as_json=False, **conditions):
    if as_json:
        entries = [{"condition": text, "nodeoutput": f"shop.{key}"} for key, text in conditions.items()]
        return node(name, "CONTROLLER_BRANCH", json.dumps(entries))
    entries = [{"when": text, "output": {"data": f"shop.{key}"}} for key, text in conditions.items()]
    return node(name, "CONTROLLER_BRANCH", "", branch={"branches": entries})


def merge(name, logic="a or b", states=("1",), *, as_json=False, **keys):
    parents = logic.split()[::2]
    if as_json:
        entries = [{"logic": int("and" in logic), "node": f"shop.{p}", "runStatus": states} for p in parents]
        return node(name, "CONTROLLER_JOIN", json.dumps({"branchList": json.dumps(entries)}))
    assertion = {"field": "status", "in": states}
    entries = [{"name": each, "nodeId": f"id_{each}", "assertion": assertion} for each in parents]
    join = {"branches": entries, "logic": {"expression": logic}, **keys}
    return node(name, "CONTROLLER_JOIN", "", join=join)


def loop(name, array, *steps):
    markers = [node(each, f"CONTROLLER_TRAVERSE_{each}", "") for each in ("START", "END")]
    return node(
        name, "CONTROLLER_TRAVERSE", "", **{"for-each": {"array": array, "nodes": [*markers, *steps]}}
    )


def task(name):
    return node(name, code=f"echo {name} >> ran")


def run(dawnline, code=0):
    """Run a day, and return the nodes that a condition skipped."""
    done = dawnline.json("run", "--day", PAST, code=code)
    return {each["node"] for each in done if each["dry_run_reason"] == "condition"}


def lines(dawnline, file="ran"):
    path = dawnline.root / file
    return path.read_text().splitlines() if path.exists() else []


def two_branches(value, first, second, *, as_json=False):
    return spec(
        assignment("survey", f"echo looking\necho {value}", as_json=as_json),
        reading(branch("choose", one=first, two=second, as_json=as_json), input="survey"),
        *map(task, ("a", "b", "below_b", "both", "last")),
        merge("join", "a or below_b", as_json=as_json),
        choose=["shop.survey"],
        a=["shop.one"],
        b=["shop.two"],
        below_b=["shop.b"],
        both=["shop.one", "shop.two"],
        last=["shop.join"],
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("value", "first", "second", "as_json", "ran"),
    [
        ("full", "'${input}' == 'full'", "'${input}' <> 'full'", False, ["a"]),
        ("x,top", "${input[1]} in ('full', 'all')", "not ${input[1]} == 'full'", True, ["b", "below_b"]),
        ("1.0", "${input}==1", "input != 1", True, ["a"]),
        ("10", "${input} < 9", "9 <= ${input} and True", False, ["b", "below_b"]),
    ],
)
def test_the_chosen_branch_runs_and_the_merge_goes_on(flowspec, value, first, second, as_json, ran):
    dawnline, _ = flowspec(two_branches(value, first, second, as_json=as_json))
    assert run(dawnline) == {"a", "b", "below_b", "both"} - set(ran)
    assert lines(dawnline) == [*ran, "last"]


@pytest.mark.slow
def test_a_branch_fails_if_a_value_is_not_the_number_that_it_compares(flowspec):
    dawnline, _ = flowspec(two_branches("'1 or 1'", "${input}==1", "${input}!=1"))
    run(dawnline, code=1)
    assert lines(dawnline) == []
    assert "input should be a number" in dawnline("logs", f"choose@{PAST}").out


@pytest.mark.parametrize(
    "condition",
    [
        "${input} % 2 == 0",
        "'${input}' == 1",
        "'x${input}' == 'xa'",
        "a == 1",
        "${input}",
        "${input} == full",
        "",
        "(",
        "${input} in 'ab'",
        "'${input}' == '${input}'",
    ],
)
def test_any_other_condition_makes_a_placeholder(flowspec, nodes_of, condition):
    dawnline, answer = flowspec(two_branches("1", condition, "True"))
    assert nodes_of(dawnline)["choose"].paused
    assert any("'choose' is a paused placeholder" in each for each in answer["warnings"])


@pytest.mark.slow
def test_the_children_of_a_placeholder_branch_do_not_run_if_it_is_marked_as_succeeded(flowspec):
    dawnline, _ = flowspec(two_branches("1", "len('${input}') == 1", "True"))
    run(dawnline, code=1)
    dawnline.json("mark-success", f"choose@{PAST}", "--yes")
    run(dawnline, code=1)
    assert (dawnline.states()["a"], lines(dawnline)) == ("failed", [])


def test_a_later_import_does_not_hang_a_child_on_a_branch_without_its_condition(flowspec, nodes_of):
    dawnline, _ = flowspec(two_branches("1", "${input}==1", "True"))
    flowspec(spec(task("late"), late=["shop.one"]), into=dawnline)
    nodes = nodes_of(dawnline)
    assert [nodes[edge.node].paused for edge in nodes["late"].after] == [True]


def test_a_changed_condition_is_seen_by_a_later_import(flowspec):
    dawnline, _ = flowspec(two_branches("1", "${input}==1", "True"))
    _, answer = flowspec(two_branches("1", "${input}==2", "True"), into=dawnline)
    assert any("looks like a changed 'choose'" in each for each in answer["warnings"])


def test_a_workflow_with_a_branch_is_not_skipped_as_a_whole(flowspec, nodes_of):
    inner = two_branches("1", "${input}==1", "True")["spec"] | {"id": "w1", "name": "nightly"}
    export = spec(task("next"), next=["w1"])
    export["spec"]["workflows"] = [inner]
    assert nodes_of(flowspec(export)[0])["nightly"].run_if == "none_failed"


@pytest.mark.parametrize(
    ("join", "run_if"),
    [
        (merge("j", "a or b", ["SUCCESS"]), "none_failed"),
        (merge("j", "a and b", ["1", "2"], as_json=True), "none_failed"),
        (merge("j", "a and b"), "all_succeeded"),
        (merge("j", "a and b", ["0", "1", "2"]), "all_done"),
        (merge("j", "a and b or c"), None),
        (merge("j", "a or b", ["0"]), None),
        (merge("j", "a or b", ["7"]), None),
        (merge("j", "a or b", resultStatus="0"), None),
        (merge("j", "c or d"), None),  # No branch is above these, so it is there to tolerate a failure.
        (merge("j", "a or choose"), None),
        (node("j", "CONTROLLER_JOIN", "[1"), None),
        (node("j", "CONTROLLER_JOIN", '{"branchList": [1]}'), None),
    ],
)
def test_a_merge_gets_a_rule_or_is_a_placeholder_and_a_warning_says_which(flowspec, nodes_of, join, run_if):
    choose = branch("choose", one="${bizdate}==1", two="True")
    dawnline, answer = flowspec(spec(choose, *map(task, "abcd"), join, a=["shop.one"], b=["shop.two"]))
    imported = nodes_of(dawnline)["j"]
    assert (None if imported.paused else imported.run_if) == run_if
    assert any("'j'" in each for each in answer["warnings"])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("language", "code"),
    [
        ("shell", r"echo 'eu,$(touch x) ${env:HOME},a\,b'"),
        ("python", r'print "eu,$(touch x) $" + "{env:HOME},a\\,b"'),
    ],
)
def test_a_value_is_read_whole_by_index_and_in_a_loop_and_stays_text(flowspec, language, code):
    user = node("user", code='printf "%s\\n" "${in}" "${in[1]}" "$1" > read', params={"1": "x-${in[2]}"})
    step = node("step", code=f'echo "{ITEM} $item_" >> ran', params={"item": "${dag.loopDataArray[0]}"})
    dawnline, _ = flowspec(
        spec(
            assignment("survey", code, language),
            reading(user, **{"in": "survey"}),
            loop("each", variable("loopDataArray", "survey"), step),
        )
    )
    run(dawnline)
    odd = "$(touch x) ${env:HOME}"
    assert lines(dawnline, "read") == [rf"eu,{odd},a\,b", odd, "x-a,b"]
    assert lines(dawnline) == ["eu eu", f"{odd} eu", "a,b eu"]


@pytest.mark.slow
@pytest.mark.parametrize(("code", "exit_code"), [("echo log; echo", 0), ("echo a,b; exit 3", 1)])
def test_an_empty_or_failed_assignment_starts_no_item(flowspec, code, exit_code):
    each = loop("each", variable("loopDataArray", "survey"), task("step"))
    dawnline, _ = flowspec(spec(assignment("survey", code), each))
    run(dawnline, exit_code)
    assert lines(dawnline) == []


@pytest.mark.slow
def test_a_sql_assignment_returns_its_columns(flowspec):
    step = node("step", code=f"echo {ITEM} ${{dag.foreach.current[0]}} >> ran")
    export = spec(
        assignment("regions", "select 'eu' as region union all select 'us' order by 1;", "odps"),
        assignment(
            "totals", "select 1;\nselect '${bizdate}' as day, count(*) from (select 1) t; -- end", "odps"
        ),
        assignment("nothing", "select 'x' where 1 = 0", "odps", as_json=True),
        loop("each", variable("loopDataArray", "regions"), step),
        loop("never", variable("loopDataArray", "nothing"), task("no_step")),
        reading(node("user", code="echo ${in[0][0]} ${in[0][1]} > read"), **{"in": "totals"}),
    )
    dawnline, _ = flowspec(export, settings=DUCKDB)
    run(dawnline)
    assert (lines(dawnline), lines(dawnline, "read")) == (["eu eu", "us us"], ["20250309 1"])


@pytest.mark.slow
def test_a_loop_whose_steps_have_their_own_files_runs_over_a_written_list(flowspec, nodes_of):
    each = node("each", "CONTROLLER_TRAVERSE", "", **{"for-each": {"array": {"value": "['a', 2]"}}})
    step = node("step", "PYTHON", f"print('{ITEM}', file=open('ran', 'a'))", rerunTimes=2)
    files = {"each/each.json": spec(each, kind="Node"), "each/step/step.json": spec(step, kind="Node")}
    dawnline, _ = flowspec(files)
    assert {name: each.retries for name, each in nodes_of(dawnline).items()} == {"each": 2}
    run(dawnline)
    assert lines(dawnline) == ["a", "2"]


WRITTEN = {"value": '["a", "b"]'}


@pytest.mark.parametrize(
    ("made", "cause"),
    [
        (loop("x", WRITTEN, task("one"), task("two")), "it has 2 steps"),
        (loop("x", WRITTEN, node("s", "PYODPS3")), "cannot run PYODPS3"),
        (loop("x", WRITTEN, node("s", code="echo ${dag.offset}")), "it needs dag.offset"),
        (loop("x", WRITTEN, node("s", recurrence="Skip")), "paused or skipped"),
        (loop("x", {"value": "[]"}, node("s", code=f"echo {ITEM}")), "neither written out"),
        (loop("x", {"value": "['a', 'a']"}, task("s")), "repeated value"),
        (loop("x", {"value": "['${result:rows:a}']"}, task("s")), "with a $"),
        (loop("x", variable("loopDataArray", "rows"), task("s")), "one named column"),
        (reading(node("x", code="echo ${v[1][0]}"), v="rows"), "it needs v[1][0]"),
        (reading(node("x", code="echo ${v}"), v="elsewhere"), "it needs v"),
        (assignment("x", "print 3 / 2", "python"), "divides"),
        (assignment("x", "print 'a',", "python"), "not valid in Python 3"),
        (assignment("x", "1", "perl"), "its language"),
    ],
)
def test_what_would_change_its_meaning_is_a_placeholder(flowspec, nodes_of, made, cause):
    dawnline, answer = flowspec(spec(assignment("rows", "select 1 as a, 2 as b", "odps"), made))
    assert nodes_of(dawnline)["x"].paused
    assert any("'x' is a paused placeholder" in each and cause in each for each in answer["warnings"])


@pytest.mark.parametrize("text", ["${result:a:dd}", "${ result:a:dd:-1}", "$${result:a:dd}"])
def test_imported_text_never_reads_a_result(flowspec, nodes_of, text):
    rule = json.dumps({"path": f"/in/{text}"})
    dawnline, _ = flowspec(
        spec(
            task("a"),
            node("shell", code=f"echo '{text}'", params={"p": text}),
            node("sql", "ODPS_SQL", f"select '{text}'"),
            node("check", "FTP_CHECK", rule),
        )
    )
    assert [name for name, each in nodes_of(dawnline).items() if each.reads_results or each.after] == []
