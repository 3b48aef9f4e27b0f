"""Outputs and parents that follow from the nodes' SQL."""

from dawnline.core.model.definitions import Match
from dawnline.core.scheduling.graph import consumers
from tests.core.config.projects import load, mistakes, nodes


def sql(name, text, keys="", connection="warehouse", options=""):
    return f'{name}: {{sql: {{connection: {connection}, text: "{text}", {options}}}, {keys}}}'


LOAD = sql("load", "insert into orders select * from raw")


def origins(node):
    return {edge.node: edge.origin for edge in node.after}


def test_a_reader_follows_the_writer_however_it_spells_the_table(tmp_path):
    names = ["ORDERS", "shop.orders", "${shop}.orders", "public.orders", "warehouse.main.orders"]
    readers = [sql(f"r{at}", f"select * from {name}, shop_dev.orders") for at, name in enumerate(names)]
    project = load(tmp_path, nodes(*readers, LOAD))
    *read, written = project.nodes.values()
    assert (written.outputs, written.external, written.after) == (("shop.orders",), ("shop.raw",), ())
    for node in read:
        assert origins(node) == {"load": "SQL reads shop.orders"}
        assert (node.inputs, node.external) == (("shop.orders",), ("shop_dev.orders",))
    assert consumers(project) == {"shop.orders": [node.name for node in read]}
    assert "${" not in read[2].task.text


def test_an_inferred_output_matches_on_its_connection_and_a_declared_one_anywhere(tmp_path):
    reader = sql("read", "select * from orders, rates", connection="ledger")
    project = load(tmp_path, nodes(LOAD, "fetch: {outputs: [Rates]}", reader))
    assert origins(project.nodes["read"]) == {"fetch": "SQL reads shop.rates"}
    assert project.nodes["read"].external == ("shop.orders",)
    assert consumers(project) == {"shop.orders": [], "Rates": ["read"]}


def test_a_node_is_not_a_table(tmp_path):
    assert not load(tmp_path, nodes("raw:", LOAD)).nodes["load"].after


def test_after_and_previous_can_name_an_inferred_output(tmp_path):
    child = load(tmp_path, nodes("mail: {after: [Shop.Orders], previous: [shop.orders]}", LOAD)).nodes["mail"]
    assert (list(origins(child)), child.previous, child.inputs) == (["load"], ("load",), ("shop.orders",))


def test_after_must_choose_between_tables_of_one_name_on_two_connections(tmp_path):
    other = sql("copy", "insert into orders values (1)", connection="ledger")
    assert mistakes(tmp_path, nodes(LOAD, other, "mail: {after: [shop.orders]}")) == [
        "workflows/sales.yaml:4: 'load' and 'copy' write shop.orders on different connections;"
        " name one of the nodes"
    ]


def test_an_explicit_edge_replaces_the_inferred_one(tmp_path):
    reader = sql("read", "select * from orders", "after: [{node: load, match: nearest}]")
    node = load(tmp_path, nodes(LOAD, reader)).nodes["read"]
    assert [(edge.origin, edge.match) for edge in node.after] == [("after", Match.NEAREST)]
    assert node.inputs == ("shop.orders",)


def test_children_include_the_readers(tmp_path):
    writer = sql("load", "insert into orders values (1)", "previous: [children]")
    assert load(tmp_path, nodes(writer, sql("read", "from orders"))).nodes["load"].previous == ("read",)


def test_of_several_writers_one_must_be_named_the_producer(tmp_path):
    fix = "update orders set x = (select max(x) from orders)"
    (mistake,) = mistakes(tmp_path, nodes(LOAD, sql("fix", fix)))
    assert mistake.startswith(
        "workflows/sales.yaml:3: 'fix' and 'load' (at workflows/sales.yaml:2) both write"
    )
    assert "`outputs: [shop.orders]`" in mistake
    named = sql("fix", fix, "outputs: [shop.orders], after: [load]")
    project = load(tmp_path, nodes(LOAD, named, sql("read", "from orders")))
    assert [node.outputs for node in project.nodes.values()] == [(), ("shop.orders",), ()]
    assert list(origins(project.nodes["read"])) == ["fix"]


def test_a_table_that_the_script_writes_is_no_parent(tmp_path):
    node = load(tmp_path, nodes(sql("grow", "insert into a select * from a"))).nodes["grow"]
    assert (node.after, node.inputs, node.external, node.outputs) == ((), (), (), ("shop.a",))


def test_names_with_variables_match_by_value_or_by_pattern(tmp_path):
    project = load(
        tmp_path,
        nodes(
            sql("load", "create table t_${region}_${bizdate} (x int)"),
            sql("same", "from ${table}_${day}", "params: {table: t_eu, day: '$[yyyymmdd-1]'}"),
            sql("earlier", "from t_eu_${day}", "params: {day: '${yyyymmdd-1}'}"),
        ),
    )
    assert origins(project.nodes["same"]) == {"load": "SQL reads shop.t_eu_${bizdate}"}
    assert project.nodes["earlier"].external == ("shop.t_eu_${yyyymmdd-1}",)


def test_unreadable_sql_is_one_mistake_at_its_line_unless_parsing_is_off(tmp_path):
    (tmp_path / "a.sql").write_text("insert into a values (1);\n\nselect * from;")
    written = "a: {sql: {connection: warehouse, file: a.sql%s}}"
    (mistake,) = mistakes(tmp_path, nodes(written % "", "b: {after: [shop.a]}"))
    assert mistake.startswith("a.sql:3: cannot read the SQL of 'a': syntax error")
    assert "parse: false" in mistake
    assert load(tmp_path, nodes(written % ", parse: false")).nodes["a"].outputs == ()


def test_a_node_may_name_its_dialect(tmp_path):
    text = "# note\\ninsert into `a` values (1)"
    assert load(tmp_path, nodes(sql("a", text, options="dialect: mysql"))).nodes["a"].outputs == ("shop.a",)
    assert mistakes(tmp_path, nodes(sql("a", text, options="dialect: mysq"))) == [
        "workflows/sales.yaml:2: unknown dialect 'mysq'; did you mean 'mysql'?"
    ]


def test_a_cycle_through_sql_names_the_tables(tmp_path):
    back = "insert into raw select * from orders"
    (mistake,) = mistakes(tmp_path, nodes(LOAD, sql("back", back)))
    assert "cycle: load -> back -> load" in mistake
    assert "load's SQL reads shop.raw; back's SQL reads shop.orders" in mistake
    assert not load(tmp_path, nodes(LOAD, sql("back", f"{back} --@exclude_input=orders"))).nodes["back"].after


def test_sql_that_parses_only_in_another_dialect_keeps_its_edges_with_a_warning(tmp_path):
    project = load(tmp_path, nodes(sql("a", "insert into `a` select * from `b`")))
    assert project.nodes["a"].outputs == ("shop.a",)
    [warning] = project.warnings
    assert "is not in the dialect of warehouse" in warning
