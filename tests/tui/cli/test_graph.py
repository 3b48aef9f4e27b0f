import re
import shutil
import subprocess
from dataclasses import replace
from itertools import pairwise
from xml.etree import ElementTree

import pytest

from dawnline.core.model.definitions import Dependency, Node, Project, Schedule, Settings
from dawnline.core.scheduling.node_graph import NodeGraph
from dawnline.tui.cli.graph_diagrams import as_dot, as_mermaid, mermaid_size_warning
from dawnline.tui.cli.graph_trees import print_trees

NODES = """
    load: {shell: x, outputs: [shop.orders, shop.refunds], previous: [self]}
    clean: {shell: x, after: [shop.orders]}
    refunds: {shell: x, after: [shop.refunds]}
    audit: {shell: x, after: [load]}
    report: {shell: x, after: [clean, refunds]}
    carry: {shell: x, previous: [clean]}
    alone: {shell: x}
    """
SETTINGS = """
    baselines:
      morning: {nodes: [report], committed: "06:00"}
      ledger: {nodes: [carry], committed: "07:00"}
      unused: {nodes: [report], committed: "08:00", enabled: false}
    """
ODD_NAMES = [
    "end",
    "node",
    'a"b',
    "tail\\",
    "\\N",
    "a&lt;b",
    "%1",
    "<b>x",
    "`x`",
    "_a_",
    "a-->b",
    "#35;",
    "订单",
]


@pytest.fixture
def dawnline(shell):
    return shell(NODES, SETTINGS)


def chain(names):
    node = Node("", "main", Schedule("daily", "0 0 * * *"))
    nodes = {names[0]: replace(node, name=names[0])}
    for parent, name in pairwise(names):
        nodes[name] = replace(node, name=name, after=(Dependency(parent, "after"),))
    return NodeGraph(Project(Settings("shop"), nodes))


def test_a_node_has_both_sides_unless_one_is_asked_for(dawnline):
    assert dawnline.json("graph", "CLEAN") == {
        "nodes": ["load", "clean", "report"],
        "edges": [["load", "clean"], ["clean", "report"]],
        "baselines": ["morning"],
        "previous_edges": [["load", "load"], ["clean", "carry"]],
        "later_baselines": ["ledger"],
        "flow": {},
        "result_edges": [],
    }
    up = dawnline.json("graph", "clean", "--up")
    assert (up["nodes"], up["baselines"]) == (["load", "clean"], ["morning"])
    assert dawnline.json("graph", "clean", "--down")["nodes"] == ["clean", "report"]
    assert dawnline.json("graph", "alone")["baselines"] == []


def test_with_no_name_it_is_the_whole_project(dawnline):
    whole = dawnline.json("graph")
    assert (len(whole["nodes"]), len(whole["edges"]), whole["baselines"]) == (7, 5, ["morning", "ledger"])
    assert all(name in dawnline("graph").out for name in whole["nodes"])


def test_a_table_leaves_out_the_readers_of_its_writers_other_tables(dawnline):
    assert set(dawnline.json("graph", "shop.orders", "--down")["nodes"]) == {
        "load",
        "clean",
        "audit",
        "report",
    }
    assert dawnline.json("graph", "orders", "--up")["nodes"] == ["load"]
    assert '"load" -> "table shop.orders";\n  "table shop.orders" -> "clean";' in (
        dawnline("graph", "orders", "--format", "dot").out
    )


def test_an_external_table_has_only_readers(shell):
    dawnline = shell(
        """
        a: {sql: {connection: db, text: "select * from raw.events, old.events"}}
        b: {shell: x, after: [a]}
        """,
        "connections: {db: {type: sqlite, path: db.sqlite}}",
    )
    assert dawnline.json("graph", "raw.events")["edges"] == [["a", "b"]]
    assert dawnline.json("graph", "raw.events", "--up")["nodes"] == []
    assert "raw.events (table, which no node writes)" in dawnline("graph", "raw.events").out
    assert "any of these tables: old.events, raw.events" in dawnline("graph", "events").err


def test_the_text_prints_a_diamond_once_and_marks_other_cycles(dawnline):
    assert dawnline("graph", "load", "--down").out.splitlines() == [
        "Downstream",
        "load",
        "├─ clean",
        "│  ├─ report [baseline morning]",
        "│  └╌ carry (next cycle)",
        "├─ refunds",
        "│  └─ report (see above)",
        "├─ audit",
        "└╌ load (next cycle)",
        "",
        "Baselines that depend on it: morning",
        "Baselines that depend on it in a later cycle: ledger",
    ]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["claen"], "did you mean 'clean'"),
        (["shop.order"], "did you mean 'shop.orders'"),
        (["--format", "mermade"], "did you mean 'mermaid'"),
        (["--down"], "needs the name"),
    ],
)
def test_bad_usage_exits_2_with_the_cause(dawnline, arguments, cause):
    reply = dawnline("graph", *arguments)
    assert (reply.code, reply.out) == (2, "")
    assert cause in reply.err


def test_an_old_name_leads_to_the_new_one(shell):
    assert "did you mean 'fresh'" in shell("fresh: {shell: x, renamed_from: old}")("graph", "old").err


def test_a_chain_of_thousands_has_short_lines_and_every_node(capsys):
    names = [f"n{number}" for number in range(3000)]
    found = chain(names).around("n1500", up=True, down=True)
    print_trees(found, up=True, down=True)
    text = capsys.readouterr().out
    assert found.nodes == names
    assert set(re.findall(r"\bn\d+", text)) == set(names)
    assert max(map(len, text.splitlines())) < 80
    assert "at most 500 edges" in mermaid_size_warning(as_mermaid(found))


def test_mermaid_gets_names_only_as_labels_with_their_signs_as_codes():
    diagram = as_mermaid(chain([*ODD_NAMES, "clean_orders.v-2"]).whole())
    labels = re.findall(r'^  n\d+\["((?:[\w.-]|#\d+;)+)"\]$', diagram, re.M)
    assert [re.sub(r"#(\d+);", lambda code: chr(int(code[1])), each) for each in labels[:-1]] == ODD_NAMES
    assert (labels[-1], "#95;a#95;" in labels, mermaid_size_warning(diagram)) == (
        "clean_orders.v-2",
        True,
        None,
    )


def test_dot_gets_quoted_names():
    diagram = as_dot(chain(['a"b', "c&\\"]).whole())
    assert r'"c&\\" [label="c&amp;\\"];' in diagram
    assert r'"a\"b" -> "c&\\";' in diagram


@pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")
def test_graphviz_draws_odd_names_as_they_are():
    diagram = as_dot(chain(ODD_NAMES).whole())
    drawn = subprocess.run(["dot", "-Tsvg"], input=diagram.encode(), capture_output=True, check=True)
    picture = ElementTree.fromstring(drawn.stdout)
    assert sorted(each.text for each in picture.findall(".//{*}text")) == sorted(ODD_NAMES)
    assert len(picture.findall(".//{*}g[@class='edge']")) == len(ODD_NAMES) - 1
