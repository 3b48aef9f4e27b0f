"""Files as people type and save them give the same result as a clean one, or say what is wrong."""

import pytest

from tests.core.config.projects import SETTINGS, load, mistakes, nodes

CLEAN = """\
nodes:
  start: {}
  report:
    after: [start]
    schedule: weekly mon,fri 13:00
    paused: false
    retries: 7
    shell: |
      echo 日报
      echo done
"""


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("nodes:", "\ufeffnodes:"),
        ("\n", "\r\n"),
        ("\n", "\r"),
        ("nodes:", "---\n# 销售\n\nnodes:  "),
        ("done\n", "done\n---\n"),
        ("retries: 7", "retries:\t007\t# why not"),
        ("[start]", "start"),
        ("[start]", "\n    - START"),
        ("[start]", "[start, {node: start}, ]"),
        (" {}", ""),
        (" {}", " ~"),
        (" {}", " {after: , owner: null}"),
        ("false", "no"),
        ("false", "'False'"),
        ("weekly mon,fri 13:00", "Weekly  Friday, Mon 13:00"),
        ("weekly mon,fri 13:00", "weekly mon，fri\u3000１３：００"),
        ("retries: 7", "<<: [{retries: 7}, {retries: 1, paused: true}]"),
    ],
)
def test_another_way_to_write_it_gives_the_same_project(tmp_path, old, new):
    assert old in CLEAN
    assert load(tmp_path, CLEAN.replace(old, new), SETTINGS.replace(old, new)) == load(tmp_path, CLEAN)


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ("    retries", "\tretries", 7, "not tabs"),
        ("  start", "  \u3000start", 2, "U+3000"),
        ("retries: 7", "retries:\xa07", 8, "U+00A0"),
        ("retries: 7", "retries：7", 8, "full-width"),
        ("retries: 7", "retries:7", 8, "space after"),
        ("nodes:", "nodes：", 2, "full-width"),
        (" {}", "\n    shell：ls", 2, "full-width"),
        (" {}", "\n    shell:ls", 2, "space after"),
        (" {}", "\n  shell: ls", 3, "indent it further"),
        (" {}", " {retries: 1，pool: exports}", 2, "full-width"),
        ("[start]", "start, other", 4, "as a list"),
        ("[start]", "[start，other]", 4, "plain brackets and commas"),
        ("retries: 7", "outputs: shop.a, shop.b", 7, "as a list"),
        ("retries: 7", "params: {columns: a,b}", 7, "quote text with a comma"),
        ("retries: 7", "params: {day: ${yyyymmdd}}", 7, "in quotes"),
        ("retries: 7", "params:\n      day: “${yyyymmdd}”", 8, "curly quotes"),
        ("retries: 7", "params:\n      day: $【yyyymmdd】", 8, "full-width"),
        ("weekly mon,fri 13:00", "*/5 * * * *", 5, "in quotes"),
        ("weekly mon,fri 13:00", "@daily", 5, "in quotes"),
        (" {}", "\n    shell: ! grep error log", 3, "leading !"),
        ("retries: 7", "outputs: [shop.a\u200b]", 7, "invisible character U+200B"),
        ("retries: 7", "outputs: [“shop.a”]", 7, "curly quotes"),
        ("  report", "\ufeff  report", 3, "U+FEFF"),
        ("    retries: 7", "<<<<<<< HEAD\n    retries: 7", 8, "merge conflict"),
        ("retries: 7", 'owner: "CORP\\User"', 7, "single quotes"),
        ("    paused", "   paused", 6, "indentation"),
        (" {}", " {python: scripts\\a.py}", 2, "path with /"),
        ("done\n", "done\n\x1a", 11, "U+001A"),
        ("nodes:", "```yaml\nnodes:", 1, "Markdown fence"),
        ("done\n", "done\n---\nnodes:\n", 12, "second YAML document"),
    ],
)
def test_a_slip_is_named(tmp_path, old, new, line, cause):
    found = mistakes(tmp_path, CLEAN.replace(old, new))
    assert any(text.startswith(f"workflows/sales.yaml:{line}: ") and cause in text for text in found), found


@pytest.mark.parametrize("encoding", ["gbk", "utf-16", "utf-16-le"])
def test_another_encoding_is_refused(tmp_path, encoding):
    [mistake] = mistakes(tmp_path, CLEAN.encode(encoding))
    assert "save the file as UTF-8" in mistake


@pytest.mark.parametrize("text", ["", "\ufeff", "# later\n", "---\n", "nodes:\n", "defaults:\nnodes: {}"])
def test_an_empty_workflow_has_no_nodes(tmp_path, text):
    assert load(tmp_path, text).nodes == {}


@pytest.mark.parametrize(
    "value", ["13:00", "no", "007", "1.10", "1e3", "2026-03-01", "null", "华东，华南", ""]
)
def test_a_value_stays_as_typed(tmp_path, value):
    assert load(tmp_path, nodes(f"a: {{params: {{x: {value} }}}}")).nodes["a"].params == {"x": value}


def test_names_may_be_in_any_script_or_look_like_other_values(tmp_path):
    lines = [
        "订单: {description: “昨日”, owner: }",
        "007:",
        "no:",
        "café:",
        "日报: {after: [订单, 007, no, CAFE\u0301]}",
    ]
    report = load(tmp_path, nodes(*lines)).nodes["日报"]
    assert [edge.node for edge in report.after] == ["订单", "007", "no", "café"]


def test_a_node_may_merge_another_and_override_it(tmp_path):
    project = load(
        tmp_path, nodes("a: &base {shell: ls, retries: 2}", "b: {retries: 3, <<: *base}", "c: *base")
    )
    assert [(node.task.command, node.retries) for node in project.nodes.values()] == [
        ("ls", 2),
        ("ls", 3),
        ("ls", 2),
    ]
