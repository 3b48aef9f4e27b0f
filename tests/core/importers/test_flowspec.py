import json
import os
from pathlib import Path

import pytest

from dawnline.core.config.loading import load_project
from tests.commands import PAST
from tests.core.importers.exports import DAILY, DUCKDB, node, spec


def parents(nodes):
    return {name: [edge.node for edge in each.after] for name, each in nodes.items()}


@pytest.mark.parametrize(
    ("keys", "seconds", "warning"),
    [
        ({"timeout": 3600}, 3600 * 3600, "read as 3,600 hours; if it means seconds, write `timeout: 1h`"),
        ({"timeout": 600_000}, None, "has no timeout, because 600,000 hours"),
        ({"timeout": 5000, "timeoutUnit": "DAYS"}, None, "has no timeout, because 120,000 hours"),
        ({"timeout": 3600, "timeoutUnit": "SECONDS"}, 3600, None),
        ({"timeout": 100, "timeoutUnit": "HOURS"}, 100 * 3600, None),
        ({"timeout": 4}, 4 * 3600, None),
    ],
)
def test_a_timeout_that_may_be_in_seconds_gets_a_warning(flowspec, nodes_of, keys, seconds, warning):
    dawnline, answer = flowspec(spec(node("a", **keys)))
    assert nodes_of(dawnline)["a"].timeout == seconds
    assert [warning in each for each in answer["warnings"]] == ([True] if warning else [])


def test_a_nodes_settings_are_carried_over(flowspec, nodes_of):
    trigger = {"cron": "00 15 00-23/1 * * ?", "timezone": "GMT+08:00", "startTime": "2025-01-02 00:00:00"}
    keys = {
        "rerunMode": "FailureAllowed",
        "rerunTimes": 2,
        "rerunInterval": 90000,
        "timeout": 3,
        "priority": 7,
    }
    trigger["endTime"] = "9999-01-01 00:00:00"
    dawnline, answer = flowspec(
        spec(node("a", trigger=trigger, owner="007", description="d", recurrence="Pause", **keys))
    )
    a = nodes_of(dawnline)["a"]
    assert (a.schedule.text, a.timezone, str(a.valid_from), a.valid_until) == (
        "hourly :15",
        "Etc/GMT-8",
        "2025-01-02",
        None,
    )
    assert (a.rerun, a.retries, a.retry_delay, a.timeout, a.priority) == ("after_failure", 2, 90, 10800, 7)
    assert (a.owner, a.description, a.paused, a.outputs, answer["warnings"]) == (
        "007",
        "d",
        True,
        ("shop.a",),
        [],
    )


def test_all_four_types_of_dependency_become_edges(flowspec, nodes_of):
    edges = [
        {"type": f"CrossCycleDependsOn{each}", "output": "shop.c"}
        for each in ("Self", "Children", "OtherNode")
    ]
    b = node("b", inputs={"nodeOutputs": [{"data": "shop.c"}]})
    d = node("d", "VIRTUAL", inputs={"nodeOutputs": [{"data": "SHOP.B"}]})
    nodes = nodes_of(flowspec(spec(node("a"), b, node("c"), d, a=["shop_root"], b=["shop.a", *edges]))[0])
    assert parents(nodes) == {"a": [], "b": ["a"], "c": [], "d": ["b"]}
    assert (nodes["b"].previous, nodes["d"].kind) == (("b", "d", "c"), "virtual")


@pytest.mark.slow
def test_version_1_in_yaml_has_its_references_followed(flowspec):
    text = """
    kind: CycleWorkflow
    spec:
      variables: [{id: v, name: day, value: "$[yyyy-mm-dd-1]"}]
      scripts: [{id: load, path: /etl/load.sh, language: shell, parameters: ["{{variables.v}}"]}]
      triggers: [{id: t, cron: 00 00 03 ? * 1, timezone: UTC}]
      nodes: [{id: start, trigger: "{{t}}"}, {id: load, script: "{{load}}", trigger: "{{triggers.t}}"}]
      flow: [{nodeId: "{{load}}", depends: [{nodeId: "{{start}}"}]}]
    """
    dawnline, _ = flowspec({"flow.yaml": text, "etl/load.sh": 'echo "$1" >out'})
    dawnline.json("run", "--day", PAST)
    assert dawnline.json("plan", "--day", PAST, "--node", "load")[0]["parents"] == [f"start@{PAST}T03:00"]
    assert dawnline.read("out") == ["2025-03-09"]


@pytest.mark.slow
def test_a_version_2_folder_has_its_code_beside_each_node(flowspec, nodes_of):
    def single(name, command, **depends):
        outputs = {"nodeOutputs": [{"data": f"${{projectIdentifier}}.{name}"}]}
        return spec(
            node(name, command, "", trigger={"delaySeconds": 300}, outputs=outputs), kind="Node", **depends
        )

    dawnline, answer = flowspec(
        {
            "dataworks.properties": "projectIdentifier=shop\n",
            "etl/etl.spec.json": {
                "kind": "CycleWorkflow",
                "spec": {"workflows": [{"name": "etl", "trigger": DAILY}]},
            },
            "etl/a/a.spec.json": single("a", "DIDE_SHELL"),
            "etl/a/a.sh": "echo a >out\r\n",
            "etl/b/b.spec.json": single("b", "PYTHON", b=["${projectIdentifier}.a"]),
            "etl/b/b.py": "open('out', 'a').write('b\\n')",
            "LICENSE": "no workflow",
        }
    )
    dawnline.json("run", "--day", PAST)
    b = nodes_of(dawnline)["b"]
    assert (b.workflow, b.schedule.text, b.outputs, answer["warnings"]) == (
        "etl",
        "daily 02:35",
        ("shop.b",),
        [],
    )
    assert dawnline.read("out") == ["a", "b"]


def test_a_workflow_waits_and_is_waited_for_as_a_whole(flowspec, nodes_of):
    first = {
        "id": "w1",
        "name": "first",
        "trigger": DAILY,
        **spec(node("a"), node("b"), b=["shop.a"])["spec"],
    }
    second = {
        "id": "w2",
        "name": "second",
        "strategy": {"priority": 5},
        **spec(node("c"), node("d"), d=["shop.c"])["spec"],
    }
    flow = [{"nodeId": "w2", "depends": [{"output": "w1"}]}]
    nodes = nodes_of(
        flowspec({"kind": "CycleWorkflow", "spec": {"workflows": [first, second], "flow": flow}})[0]
    )
    assert parents(nodes) == {"a": [], "b": ["a"], "first": ["a", "b"], "c": ["first"], "d": ["c"]}
    assert (nodes["d"].priority, nodes["d"].workflow) == (5, "second")


def test_parameters_reach_the_code_as_in_dataworks(flowspec):
    params = {"my-day": "$yyyymmdd", "2": "$[hh24]", "1": "one"}
    script = "echo $1 $2 '${my-day}' ${bdp.system.bizdate} ${HOME:+home} >a"
    python = '"""Doc."""\nprint("数" "${my-day}", __import__("sys").argv[1], file=open("b", "w"))'
    dawnline, _ = flowspec(spec(node("a", code=script, params=params), node("b", "PYTHON", python, params)))
    dawnline.json("run", "--day", PAST)
    assert dawnline.read("a") == ["one", "02", "20250309", "20250309", "home"]
    assert dawnline.read("b") == ["数20250309", "one"]


def test_a_bad_expression_pauses_its_node_and_a_secret_is_not_copied(flowspec, nodes_of):
    dawnline, answer = flowspec(spec(node("a", params={"hour": "${hi24}", "db_password": "hunter2"})))
    a = nodes_of(dawnline)["a"]
    assert (a.paused, a.params) == (True, {"hour": "$${hi24}", "db_password": "${env:DB_PASSWORD}"})
    assert (len(answer["warnings"]), "hunter2" in str(answer)) == (2, False)


@pytest.mark.slow
def test_code_gets_its_secrets_from_the_engines_environment(flowspec, files_of, monkeypatch):
    script = "export DB_PASSWORD='hunter2'\nprintf '%s\\n' \"$DB_PASSWORD\" 'ftp://me:hunter2@x' >"
    python = "password = 'hunter2'\nprint(password, 'ftp://me:hunter2@x', sep='\\n', file=open('c', 'w'))"
    nodes = (
        node("a", code=f"{script}a"),
        node("b", code="true\n" * 20 + f"{script}b"),
        node("c", "PYTHON", python),
    )
    sql = node("d", "ODPS_SQL", "select 'ftp://me:hunter2@x'", datasource={"name": "odps_first"})
    dawnline, answer = flowspec(spec(*nodes, sql), settings=DUCKDB)
    assert "hunter2" not in str(files_of(dawnline.root)) + str(answer)
    assert ["where the engine runs" in each for each in answer["warnings"]] == [True] * 4
    for name in ("DB_PASSWORD", "PASSWORD", "URL_PASSWORD"):
        monkeypatch.setenv(name, "it's;$x*")
    dawnline.json("run", "--day", PAST)
    assert [dawnline.read(name) for name in "abc"] == [["it's;$x*", "ftp://me:it's;$x*@x"]] * 3


def test_a_secret_that_no_variable_can_replace_is_not_kept_in_a_placeholder(flowspec, files_of, nodes_of):
    loop = node("loop", "CONTROLLER_CYCLE", "", **{"do-while": {"nodes": [node("s", code="TOKEN=hunter2")]}})
    quoted = node("quoted", code="cat <<'END'\npassword=hunter2\nEND", params={"secret": "$hunter2"})
    formatted = node("formatted", "PYTHON", "url = f'pg://etl:hunter2@{host}'")
    dawnline, answer = flowspec(spec(loop, quoted, formatted, node("di", "DI", '{"password": "hunter2"}')))
    assert "hunter2" not in str(files_of(dawnline.root)) + str(answer)
    assert all(each.paused for each in nodes_of(dawnline).values())


@pytest.mark.slow
def test_placeholders_keep_the_code_hold_their_children_and_fail_if_resumed(flowspec):
    spark = node("spark", "EMR_SPARK", "spark-submit x", recurrence="Skip", rerunTimes=3)
    dawnline, answer = flowspec(spec(spark, node("a"), node("b"), a=["shop.spark"], b=["crm.users"]))
    assert (dawnline.root / "placeholders/spark.txt").read_text() == "spark-submit x\n"
    assert sum("paused placeholder" in warning for warning in answer["warnings"]) == 2
    dawnline.json("run", "--day", PAST, code=1)
    assert set(dawnline.states().values()) == {"waiting"}
    assert [dawnline("test", name).code for name in ("spark", "crm.users")] == [1, 1]


def test_a_loop_keeps_its_steps_and_a_value_that_cannot_be_passed_is_not_faked(flowspec, nodes_of):
    loop = node("loop", "CONTROLLER_CYCLE", "", **{"do-while": {"nodes": [node("step", code="echo inner")]}})
    user = node("user", code="echo ${rows}", inputs={"variables": [{"inputName": "rows", "name": "outputs"}]})
    quoted = node("quoted", code="cat <<'END'\n${bizdate}\nEND")
    dawnline, _ = flowspec(spec(loop, user, quoted))
    assert [each.paused for each in nodes_of(dawnline).values()] == [True, True, True]
    assert "echo inner" in (dawnline.root / "placeholders/loop.json").read_text()


@pytest.mark.slow
@pytest.mark.parametrize("settings", [None, "project: shop"])
def test_a_skipped_node_has_dry_runs_and_its_children_go_on(flowspec, settings):
    dawnline, _ = flowspec(
        spec(node("a", code="exit 1", recurrence="Skip"), node("b"), b=["shop.a"]), settings=settings
    )
    ran = dawnline.json("run", "--day", PAST)
    assert [(each["id"], each["dry_run"]) for each in ran] == [
        (f"a@{PAST}T02:30", True),
        (f"b@{PAST}T02:30", False),
    ]


SQL = node(
    "q", "ODPS_SQL", "select '${day}', '${other}'", {"day": "$bizdate"}, datasource={"name": "odps_first"}
)


def test_sql_in_a_new_project_gets_a_connection_to_fill_in(flowspec):
    dawnline, answer = flowspec(spec(SQL))
    assert load_project(dawnline.root).settings.connections["odps_first"].type == "maxcompute"
    assert "ODPS_FIRST_SECRET_KEY" in str(answer["warnings"])


@pytest.mark.slow
def test_sql_runs_on_the_projects_connection_of_that_name(flowspec):
    dawnline, _ = flowspec(spec(SQL), settings=DUCKDB)
    log = dawnline("test", "q", "--day", PAST).out
    assert ("20250309" in log, "${other}" in log, "error" in log) == (True, True, False)


def test_sql_waits_as_a_placeholder_for_a_connection_that_the_project_lacks(flowspec, nodes_of):
    dawnline, answer = flowspec(spec(SQL), settings="project: shop")
    assert (nodes_of(dawnline)["q"].paused, (dawnline.root / "dawnline.yaml").read_text()) == (
        True,
        "project: shop",
    )
    assert "odps_first: {type: maxcompute" in str(answer["warnings"])


def test_a_check_nodes_rule_becomes_a_check(flowspec, nodes_of):
    partition = {
        "checkType": "datasource",
        "dataSourceType": "MaxCompute",
        "table": "orders",
        "partitions": [{"name": "dt", "value": "${bizdate}"}, {"name": "hh", "value": "$[hh24]"}],
        "condition": {"kind": "PARTITION_EXISTS"},
        "stopStrategy": {"kind": "END_AT_LOOPS", "config": {"intervalInMinute": 2, "loops": 9}},
    }
    file = {"dataSourceType": "OSS", "path": "oss://lake/in/${bizdate}/done"}
    rules = {"a": partition, "b": file, "c": {**partition, "condition": {"kind": "ROW_COUNT"}}}
    nodes = nodes_of(
        flowspec(spec(*(node(name, "CHECK_NODE", json.dumps(rule)) for name, rule in rules.items())))[0]
    )
    a = nodes["a"].task
    assert (a.table, a.partition, a.every, a.max_checks) == (
        "orders",
        {"dt": "${bizdate}", "hh": "${when1}"},
        120,
        9,
    )
    assert (nodes["a"].params, nodes["b"].task.path, nodes["c"].paused) == (
        {"when1": "$[hh24]"},
        "in/${bizdate}/done",
        True,
    )


def test_names_that_collide_across_files_keep_their_own_parents(flowspec, nodes_of):
    files = {f"{each}.json": spec(node("a", code=each), node(each), **{each: ["shop.a"]}) for each in "xy"}
    assert parents(nodes_of(flowspec(files)[0])) == {"a": [], "x": ["a"], "a_2": [], "y": ["a_2"]}


def test_importing_again_adds_only_what_is_new_and_links_it(flowspec, nodes_of, files_of):
    dawnline, _ = flowspec(spec(node("a"), a=["crm.users"]))
    before = files_of(dawnline.root)
    assert flowspec(spec(node("a"), a=["crm.users"]), into=dawnline)[1]["nodes"] == []
    assert files_of(dawnline.root) == before
    assert flowspec(spec(node("b"), b=["shop.a", "crm.users"]), into=dawnline)[1]["nodes"] == ["b"]
    assert parents(nodes_of(dawnline))["b"] == ["a", "crm.users"]


@pytest.mark.parametrize(
    "change",
    [{"code": "false"}, {"timeout": 2}, {"recurrence": "Skip"}, {"trigger": {"cron": "0 0 4 * * ?"}}],
)
def test_a_node_that_changed_in_dataworks_does_not_run_twice(flowspec, nodes_of, change):
    dawnline, _ = flowspec(spec(node("a")))
    _, answer = flowspec(spec(node("a", **change), node("b"), b=["shop.a"]), into=dawnline)
    nodes = nodes_of(dawnline)
    assert {name: each.paused for name, each in nodes.items()} == {"a": False, "a_2": True, "b": False}
    assert (parents(nodes)["b"], "a changed 'a'" in answer["warnings"][0]) == (["a"], True)


def test_a_namesake_from_another_workflow_is_not_taken_for_a_change(flowspec, nodes_of):
    dawnline, _ = flowspec({"sales.json": spec({"id": "start"})})
    flowspec({"stock.json": spec({"id": "start"})}, into=dawnline)
    assert [each.paused for each in nodes_of(dawnline).values()] == [False, False]


def test_a_parent_that_arrives_later_names_the_placeholder_that_stood_for_it(flowspec):
    dawnline, _ = flowspec(spec(node("b"), b=["shop.a"]))
    (warning,) = flowspec(spec(node("a")), into=dawnline)[1]["warnings"]
    assert "'a' is what the placeholder 'shop.a' stood for" in warning


def test_one_warning_names_all_the_nodes_that_have_expired(flowspec):
    trigger = {**DAILY, "endTime": "2024-01-01 00:00:00"}
    (warning,) = flowspec(spec(node("a", trigger=trigger), node("b", trigger=trigger)))[1]["warnings"]
    assert (warning.startswith("expired on 2024-01-01"), warning.endswith("'a', 'b'")) == (True, True)


def test_names_and_paths_cannot_leave_their_folders(flowspec, tmp_path, files_of):
    (tmp_path / "private.sh").write_text("echo private")
    thief = node("thief", script={"path": "../private.sh", "runtime": {"command": "DIDE_SHELL"}})
    export = spec(
        node("../../up", "PYTHON", "pass"),
        node(f"{tmp_path}/abs", "DI", "{}"),
        node("x" * 999, "PYTHON"),
        thief,
    )
    export["spec"]["name"] = "../../flow"
    dawnline, answer = flowspec(export)
    assert sorted(os.listdir(tmp_path)) == ["export0", "private.sh", "shell"]
    assert (len(answer["nodes"]), "echo private" in str(files_of(dawnline.root))) == (4, False)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "it is empty"),
        ('{"kind": \n', "bad JSON"),
        ({"name": "package"}, "'kind' and 'spec'"),
        ({"kind": "Function", "spec": {"functions": []}}, "its kind is Function"),
        ({"kind": "Node", "spec": {"nodes": [7]}}, "'nodes' should hold objects"),
        (spec(node("a", trigger={"cron": "0 61 * * * ?"})), "node 'a': bad cron"),
        (spec(node("a", trigger="{{nightly}}")), "does not declare"),
        (spec(node("a", code="x\0")), "holds a NUL"),
        (spec(node("a", timeout="long")), "should be a number"),
        (spec(node("a", "PYTHON"), node("b"), a=["shop.b"], b=["shop.a"]), "cycle: a -> b -> a"),
    ],
)
def test_a_bad_file_is_named_with_its_cause_and_nothing_is_written(flowspec, shell, content, cause):
    dawnline = shell()
    dawnline.root /= "new"
    (mistake,) = flowspec({"bad.json": content}, into=dawnline, code=2)[1]["mistakes"]
    assert (Path(mistake["file"]).name, cause in mistake["cause"], dawnline.root.exists()) == (
        "bad.json",
        True,
        False,
    )


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.yaml", "spec:\n\tnodes: []", "indent with spaces"),
        ("a.yaml", "spec:\n  nodes:\n    - id: a\n     name: b", "check this line's indentation"),
        ("a.yaml", 'spec:\n  name: "a\n  nodes: []\n', "that starts on line 2"),
        ("a.yaml", "spec:\n  cron: */5 * * * * ?", "put that text in quotes"),
        ("a.yaml", "spec: a\x01", "delete U+0001"),
        ("a.yaml", "spec:\n  nodes: [{id: a}]\n  nodes: [{id: b}]", "'nodes' is there twice"),
        ("a.json", '{"spec": {"nodes": [{"id": "a"}], "nodes": [{"id": "b"}]}}', "'nodes' is there twice"),
        pytest.param("a.yaml", "[" * 100_000, "nest", id="deep"),
        ("NOTES", "To do: this: and that", "neither JSON nor YAML"),
    ],
)
def test_a_damaged_export_says_what_to_mend(flowspec, name, text, cause):
    assert cause in flowspec({name: text}, code=2)[1]["error"]


@pytest.mark.skipif(
    "DAWNLINE_FLOWSPEC" not in os.environ, reason="DAWNLINE_FLOWSPEC names no folder of real exports"
)
def test_real_exports_import_and_validate_alone_and_together(shell):
    folder = Path(os.environ["DAWNLINE_FLOWSPEC"])
    for path in (folder, *folder.glob("*.json"), *folder.glob("*.yaml")):
        dawnline = shell()
        names = dawnline.json("import", "flowspec", path)["nodes"]
        assert dawnline.json("validate")["nodes"] == len(names) > 0
        dawnline.json("plan", "--day", "2023-06-01")
        assert dawnline.json("import", "flowspec", path)["nodes"] == []
