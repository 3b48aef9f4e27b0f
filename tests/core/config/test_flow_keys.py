"""Mistakes in results, conditions and loops are reported with their place."""

import pytest

from dawnline.core.model.definitions import WhenCondition
from tests.core.config.projects import SETTINGS, load, mistakes, nodes

SURVEY = "survey: {shell: x, outputs: [shop.survey]}"
MODE = "'${result:survey:mode}'"
MISTAKES = {
    "shell: x, params: {m: '${result:survy:mode}'}": "unknown node 'survy'; did you mean 'survey'?",
    "shell: x, env: {M: '${result:shop.survey:mode}'}": "name its node, 'survey'",
    "shell: x, env: {M: '${result:survey}'}": "write ${result:NODE:NAME}",
    "shell: x, env: {M: '${result:survey:-x}'}": "write ${result:NODE:NAME}",
    "shell: x, env: {M: '${results.survey.mode}'}": "write ${result:NODE:NAME}",
    "shell: x, env: {M: '${result:self:mark:-0}'}": "needs `previous: [self]`",
    "shell: x, env: {M: '${result:A:mark}'}": "needs `previous: [self]`",
    "shell: x, env: {M: '${result:survey:mode:-${regoin}}'}": "did you mean 'region'?",
    "shell: 'echo ${result:survey:mode}'": 'add params: {name: "${result:survey:mode}"}',
    "sql: {connection: ledger, text: 'select ${result:survey:n}', parse: false}": "add params: {name:",
    "check: {path: '${result:survey:file}'}": "add params: {name:",
    f"compare: {{source: {{connection: ledger, table: t, where: {MODE}}}, target: {{file: a.csv}},"
    " row_count: exact}": "add params: {name:",
    "check: {path: '${item}'}": "only a node with for_each",
    "shell: x, params: {p: '${item}'}": "only a node with for_each",
    "shell: x, when: {value: $item, is: a}": "only the task of a node with for_each",
    "shell: x, when: {value: '${regoin}', is: a}": "when.value: unknown parameter 'regoin'",
    "shell: x, for_each: [a], when: {value: $item, is: a}": "when cannot use $item",
    "shell: x, for_each: [a, '${p}'], params: {p: 'x$item'}": "for_each cannot use $item",
    "shell: x, for_each: ['${regoin}']": "for_each: unknown parameter 'regoin'",
    "shell: x, for_each: [a], params: {item: b}": "use another name",
    "for_each: [a]": "'a' is a virtual node",
    "shell: x, for_each: ['${env:KEY}']": "for_each cannot use ${env:KEY}",
    "shell: x, for_each: $p, params: {p: '${env:KEY}'}": "for_each cannot use ${env:KEY}",
    "shell: x, for_each: 'eu, us'": "write several as a list",
    "shell: x, for_each: ''": "for_each: needs a value",
    "shell: x, for_each: ": "for_each: needs a value",
    "shell: x, when: ": "when: needs a value",
    "shell: x, when: true": "expected a comparison",
    "shell: x, when: {value: $region, is: }": "'is' needs a value",
    "shell: x, when: {value: $region}": "give either 'is' or 'is_not'",
    "shell: x, when: {value: $region, is: a, is_not: b}": "give either 'is' or 'is_not'",
    "shell: x, run_if: all_success": "did you mean 'all_succeeded'?",
}


@pytest.mark.parametrize("keys", MISTAKES)
def test_a_mistake_is_reported_once_with_its_place(tmp_path, keys):
    [mistake] = mistakes(tmp_path, nodes(SURVEY, f"a: {{{keys}}}"))
    assert mistake.startswith("workflows/sales.yaml:3: ")
    assert MISTAKES[keys] in mistake


@pytest.mark.parametrize(
    ("source", "why"),
    [
        ("", "a virtual node"),
        ("check: {path: a}", "a check"),
        ("sql: {connection: ledger, text: select 1}", "`result: true`"),
    ],
)
def test_a_node_that_returns_nothing_cannot_be_read(tmp_path, source, why):
    [mistake] = mistakes(tmp_path, nodes(f"survey: {{{source}}}", f"a: {{shell: x, for_each: {MODE}}}"))
    assert (mistake.split(": ")[0], mistake.endswith(why)) == ("workflows/sales.yaml:3", True)


def test_a_cycle_through_results_names_the_place_and_the_reference(tmp_path):
    [mistake] = mistakes(
        tmp_path, nodes(f"a: {{shell: x, for_each: {MODE}}}", "survey: {shell: x, after: a}")
    )
    assert mistake.startswith("workflows/sales.yaml:2: cycle: a -> survey -> a")
    assert mistake.endswith("; a reads ${result:survey:mode}")


def test_a_variable_cannot_read_a_result(tmp_path):
    [mistake] = mistakes(tmp_path, nodes(SURVEY), f"project: shop\nvariables: {{m: {MODE}}}")
    assert mistake.startswith("dawnline.yaml:2: variables.m: a variable cannot read a result")


def test_too_many_listed_items_are_refused(tmp_path):
    [mistake] = mistakes(tmp_path, nodes(f"a: {{shell: x, for_each: {list(range(10_001))}}}"))
    assert mistake == "workflows/sales.yaml:2: for_each has 10,001 values, but the limit is 10,000"


@pytest.mark.parametrize(
    "keys",
    [
        "shell: 'echo ${result:0:8}'",
        "shell: 'result=abc; survey=1; echo ${result:survey:1}'",
        "shell: 'for item in a; do echo $item; done', params: {item: a, b: '${item}'}",
        "shell: x, previous: [self], params: {mark: '${result:a:mark:-${bizdate}}'}",
        "shell: x, for_each: '$[add_months(yyyymm,-1)]'",
        "shell: x, for_each: ['a, b']",
        "sql: {connection: ledger, text: \"select '${item}'\"}, for_each: [a]",
        "check: {path: 'in/${item}.csv'}, for_each: [a]",
        "compare: {source: {file: '${item}.csv'}, target: {file: b.csv}, row_count: exact}, for_each: [a]",
    ],
)
def test_what_only_looks_like_a_mistake_is_valid(tmp_path, keys):
    assert load(tmp_path, nodes(SURVEY, f"a: {{{keys}}}")).warnings == ()


@pytest.mark.parametrize(
    ("keys", "warning"),
    [
        ("run_if: any_failed", "'a' has none"),
        ("when: {value: region, is: eu}", "the outcome is always the same"),
        ("when: {value: $region, is: '${bizdate}'}", "compared as plain text"),
    ],
)
def test_a_condition_that_makes_no_sense_gives_a_warning(tmp_path, keys, warning):
    [found] = load(tmp_path, nodes(f"a: {{shell: x, {keys}}}")).warnings
    assert (found.startswith("workflows/sales.yaml:2: "), warning in found) == (True, True)


def test_what_yaml_would_convert_is_compared_as_it_is_typed(tmp_path):
    project = load(tmp_path, nodes("a: {shell: x, when: {value: $region, is: [true, 01, 1.0, no, '']}}"))
    assert project.nodes["a"].when.texts == ("true", "01", "1.0", "no", "")


def test_a_node_changes_or_drops_the_flow_keys_of_its_defaults(tmp_path):
    defaults = "defaults: {when: {value: $region, is: eu}, for_each: [x], run_if: none_failed}\n"
    lines = ["a: {shell: x, when: {is_not: us}}", "b: {shell: x, when: , for_each: }", "virtual:"]
    project = load(tmp_path, defaults + nodes(*lines))
    assert [(node.when, node.for_each) for node in project.nodes.values()] == [
        (WhenCondition("$region", ("us",), negated=True), ("x",)),
        (None, None),
        (WhenCondition("$region", ("eu",)), None),
    ]
    assert project.warnings == ()


def sql_node(name, text, keys):
    return f'{name}: {{sql: {{connection: warehouse, result: true, text: "{text}"}}, {keys}}}'


@pytest.mark.parametrize(
    ("writer", "reader", "is_same_table"),
    [
        ("for_each: [eu, us], params: {p: $item}", "for_each: [us, eu], params: {p: '${item}'}", True),
        ("for_each: [eu, us], params: {p: $item}", "for_each: [a.b, 'c d'], params: {p: $item}", False),
        (f"for_each: {MODE}, params: {{p: $item}}", f"for_each: {MODE}, params: {{p: $item}}", True),
        ("params: {p: '${result:survey:t:-a.${bizdate}}'}", "params: {p: '${result:SURVEY:t}'}", True),
        ("params: {p: '${result:survey:t}'}", "params: {p: '${result:survey:u}'}", False),
        (*["previous: self, params: {p: '${result:self:t}'}"] * 2, False),
    ],
)
def test_a_table_named_by_data_is_the_same_only_for_the_same_data(tmp_path, writer, reader, is_same_table):
    lines = [
        SURVEY,
        sql_node("writer", r"insert into \"t_${p}\" select 1", writer),
        sql_node("reader", "select * from t_${p}", reader),
    ]
    parents = [edge.node for edge in load(tmp_path, nodes(*lines), SETTINGS).nodes["reader"].after]
    assert ("writer" in parents) == is_same_table
