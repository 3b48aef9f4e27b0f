"""Edges from the tables of checks and comparisons, and from tables that several nodes build together."""

import pytest

from tests.core.config.projects import SETTINGS, load, mistakes, nodes
from tests.core.config.reading.test_sql_edges import origins, sql

SERVERS = SETTINGS.replace(
    "connections:\n",
    "connections:\n"
    "  pg: {type: postgres, host: localhost}\n"
    "  my: {type: mysql, host: localhost, database: dw}\n",
)
READS_ORDERS = {"load": "SQL reads shop.orders"}


def load_orders(keys=""):
    return sql("load", "insert into orders values (1)", keys)


def check(keys="", query="select count(*) from orders", name="ready"):
    return f'{name}: {{check: {{connection: warehouse, sql: "{query}"}}, {keys}}}'


def compare(source="table: orders", rules="row_count: exact"):
    sides = f"source: {{connection: warehouse, {source}}}, target: {{connection: ledger, table: copied}}"
    return f"ready: {{compare: {{{sides}, {rules}}}}}"


def parents(project):
    return {name: sorted(origins(node)) for name, node in project.nodes.items() if node.after}


@pytest.mark.parametrize(
    "reader",
    [
        check(),
        "ready: {check: {connection: warehouse, table: main.orders, partition: {dt: '${bizdate}'}}}",
        compare(),
        compare('table: \'"main"."Orders"\''),
        compare("table: other, where: 'id in (select id from orders) -- recent'"),
        compare("table: other", "metrics: [{source_sql: 'select 1 from orders', target_sql: 'select 1'}]"),
    ],
)
def test_a_check_or_a_comparison_follows_the_producer_of_its_table(tmp_path, reader):
    project = load(tmp_path, nodes(reader, load_orders()))
    assert (origins(project.nodes["ready"]), project.warnings) == (READS_ORDERS, ())
    assert project.nodes["ready"].inputs == ("shop.orders",)


def test_each_side_of_a_comparison_is_looked_up_on_its_own_connection(tmp_path):
    copy = sql("copy", "insert into copied values (1)", connection="ledger")
    elsewhere = sql("elsewhere", "insert into copied values (1)")
    dated = sql("load", "insert into orders_${region}_${bizdate} values (1)")
    project = load(tmp_path, nodes(compare("table: 'orders_eu_${bizdate}'"), dated, copy, elsewhere))
    assert parents(project) == {"ready": ["copy", "load"]}


@pytest.mark.slow
def test_a_check_runs_only_after_its_table_is_built(shell):
    dawnline = shell()
    (dawnline.root / "data").mkdir()
    build = sql("load", "create table orders as select 1 as id")
    load(dawnline.root, nodes(compare().replace("ledger, table: copied", "warehouse, table: orders"), build))
    assert dawnline("deploy", "--yes").code == 0
    reply = dawnline("run", "--node", "load", "--downstream", "--day", "today")
    assert (reply.code, "2 succeeded" in reply.out) == (0, True)


@pytest.mark.parametrize(
    ("producer", "reader", "reason"),
    [
        ("schedule: manual", "", "'load' is manual"),
        ("schedule: daily 06:00", "schedule: daily 05:00", "'load' is scheduled later"),
        ("schedule: daily 00:20", "schedule: daily 00:10", "'load' is scheduled later"),
        ("schedule: daily 00:45", "", "'load' is scheduled later"),
        ("schedule: hourly", "schedule: daily 05:00", "'load' is scheduled later"),
        ("schedule: daily 02:00", "schedule: hourly", "'load' is scheduled later"),
        ("schedule: daily 02:00", "schedule: daily 03:00, timezone: Asia/Tokyo", "'load' is scheduled later"),
        ("after: [ready]", "", "that would close a cycle"),
        ("after: [{node: ready, from: -1h, to: 1h}]", "", "that would close a cycle"),
    ],
)
def test_an_edge_that_could_hold_up_the_project_is_a_warning(tmp_path, producer, reader, reason):
    project = load(tmp_path, nodes(check(reader), load_orders(producer)))
    (warning,) = project.warnings
    assert not project.nodes["ready"].after
    assert warning.startswith("workflows/sales.yaml:2: 'ready' reads shop.orders, but does not wait for")
    assert reason in warning


@pytest.mark.parametrize(
    ("producer", "reader"),
    [
        ("schedule: daily 05:00", "schedule: daily 05:00"),
        ("schedule: hourly", "schedule: 'hourly :10'"),
        ("schedule: daily 05:00", "schedule: manual"),
        ("after: [{node: ready, from: -1d, to: -1d}], schedule: daily 01:00", "schedule: daily 01:00"),
    ],
)
def test_a_producer_that_is_not_later_is_followed(tmp_path, producer, reader):
    project = load(tmp_path, nodes(check(reader), load_orders(producer)))
    assert (origins(project.nodes["ready"]), project.warnings) == (READS_ORDERS, ())


def test_times_that_nobody_wrote_do_not_make_a_producer_later(tmp_path):
    checks = [check(name=f"ready_{number}") for number in range(40)]
    project = load(tmp_path, nodes(load_orders("previous: [children]"), *checks))
    assert len(parents(project)) == len(project.nodes["load"].previous) == 40


def test_only_the_edge_that_closes_a_cycle_is_left_out(tmp_path):
    lines = [
        check(),
        check(name="first"),
        check(name="last"),
        load_orders("after: [ready], previous: [children]"),
    ]
    assert parents(load(tmp_path, nodes(*lines))) == {"first": ["load"], "last": ["load"], "load": ["ready"]}


@pytest.mark.parametrize(
    "reader",
    [
        check("after: [load]"),
        check("after: [between]"),
        check("previous: [load]"),
        check(query="select 1 from orders --@exclude_input=orders"),
    ],
)
def test_a_user_can_settle_the_warning(tmp_path, reader):
    lines = [reader, load_orders("schedule: daily 06:00"), "between: {after: [load]}"]
    assert load(tmp_path, nodes(*lines)).warnings == ()


def test_a_query_that_cannot_be_read_is_a_warning(tmp_path):
    project = load(tmp_path, nodes(check(query="select 1 from orders where ("), load_orders()))
    (warning,) = project.warnings
    assert warning.startswith("workflows/sales.yaml:2: cannot read the SQL of 'ready': syntax error")
    assert parents(project) == {}


@pytest.mark.parametrize(("store", "table"), [("", "data_comparison_ready"), ("table: diffs", "diffs")])
def test_a_reader_of_stored_differences_is_not_held_when_the_comparison_fails(tmp_path, store, table):
    comparison = compare(rules=f"rows: {{store: {{connection: warehouse, {store}}}}}")
    project = load(tmp_path, nodes(comparison, sql("mail", f"from {table}")))
    assert parents(project) == {}


@pytest.mark.parametrize(
    "definition",
    [
        "create table orders (id int)",
        "create table if not exists orders (like template)",
        "create table orders as select * from template where 1 = 0",
        "create table orders as select * from template with no data",
    ],
)
@pytest.mark.parametrize("order", [1, -1])
def test_the_node_that_fills_a_table_is_its_producer(tmp_path, definition, order):
    lines = [
        sql("define", definition),
        load_orders(),
        sql("read", "from orders"),
        "mail: {after: shop.orders}",
    ]
    project = load(tmp_path, nodes(*lines[::order]))
    assert parents(project) == {"load": ["define"], "read": ["load"], "mail": ["load"]}
    assert (project.nodes["define"].outputs, project.warnings) == ((), ())


@pytest.mark.parametrize("keys", ["schedule: manual", "after: [load]", "schedule: daily 09:00"])
def test_a_definition_never_holds_up_the_node_that_fills_the_table(tmp_path, keys):
    project = load(tmp_path, nodes(sql("define", "create table orders (id int)", keys), load_orders()))
    assert (project.nodes["load"].after, project.warnings) == ((), ())


def test_a_reader_that_also_defines_the_table_waits_for_its_rows(tmp_path):
    reader = sql("read", "create table if not exists orders (id int); create table r as from orders")
    assert parents(load(tmp_path, nodes(reader, load_orders()))) == {"read": ["load"]}


def test_two_nodes_that_fill_a_table_are_still_a_mistake(tmp_path):
    both = sql("both", "create table if not exists orders (id int); insert into orders values (1)")
    (mistake,) = mistakes(tmp_path, nodes(both, load_orders()))
    assert "both write shop.orders" in mistake


def on_postgres(tmp_path, **scripts):
    return load(tmp_path, nodes(*(sql(*each, connection="pg") for each in scripts.items())), SERVERS)


def test_a_name_means_the_first_table_on_the_search_path_that_a_node_produces(tmp_path):
    path = "set search_path to mart, public;"
    project = on_postgres(
        tmp_path,
        raw="create table orders as select 1; create table rates as select 1",
        build=f"{path} create table orders as select * from orders",
        qualified="select * from mart.orders",
        first=f"{path} select * from orders",
        second=f"{path} select * from rates",
    )
    assert parents(project) == {
        "build": ["raw"],
        "qualified": ["build"],
        "first": ["build"],
        "second": ["raw"],
    }


@pytest.mark.parametrize(("comment", "keys"), [("--@exclude_output=log", ""), ("", "outputs: [shop.log]")])
def test_two_writers_on_a_search_path_can_be_settled_by_the_plain_name(tmp_path, comment, keys):
    insert = "set search_path to mart, public; insert into log values (1)"
    lines = [
        sql("a", insert, keys, "pg"),
        sql("b", insert + comment, "", "pg"),
        sql("read", "table log", "", "pg"),
    ]
    assert parents(load(tmp_path, nodes(*lines), SERVERS)) == {"read": ["a"]}


def test_an_insert_may_go_to_a_later_schema_of_the_search_path(tmp_path):
    project = on_postgres(
        tmp_path, load="set search_path to mart, public; insert into orders values (1)", read="table orders"
    )
    assert parents(project) == {"read": ["load"]}


@pytest.mark.parametrize(
    "publish",
    [
        "alter table stage.orders set schema mart",
        "alter schema mart rename to old; alter schema stage rename to mart; drop schema old cascade",
        "alter table mart.orders attach partition stage.orders default",
        "alter table mart.orders rename to x; alter table stage.orders set schema mart;"
        " alter table mart.x set schema stage; alter table stage.x rename to orders",
    ],
)
def test_a_node_that_only_publishes_stands_between_the_builder_and_the_readers(tmp_path, publish):
    project = on_postgres(
        tmp_path,
        build="insert into stage.orders values (1)",
        publish=publish,
        read="table mart.orders",
        inspect="table stage.orders",
    )
    assert parents(project) == {"publish": ["build"], "read": ["publish"], "inspect": ["build"]}


def test_readers_of_a_partitioned_table_follow_the_nodes_that_fill_its_partitions(tmp_path):
    project = on_postgres(
        tmp_path,
        define="create table eu partition of orders for values in (1);"
        " create table us partition of orders default",
        eu="insert into eu values (1)",
        us="insert into us values (2)",
        read="table orders",
    )
    assert parents(project)["read"] == ["eu", "us"]


def test_a_backup_before_the_load_keeps_the_project_valid(tmp_path):
    backup = sql("backup", "alter table orders rename to orders_old")
    project = load(tmp_path, nodes(backup, load_orders("after: [backup]")))
    assert parents(project) == {"load": ["backup"]}


def test_a_macro_that_another_node_defines_gives_its_tables_to_the_caller(tmp_path):
    define = sql(
        "define", "create macro recent() as table from orders; create temp macro own() as table from orders"
    )
    lines = [define, load_orders(), sql("read", "from recent()"), sql("other", "from own()")]
    assert parents(load(tmp_path, nodes(*lines))) == {"read": ["load"]}


def test_a_function_whose_tables_cannot_be_seen_is_a_warning(tmp_path):
    define = "create function f() returns void as $$ begin insert into t table a; end $$ language plpgsql"
    (warning,) = on_postgres(tmp_path, define=define, call="select f()").warnings
    assert warning.startswith(
        "workflows/sales.yaml:3: 'call' calls the function f, whose tables cannot be seen"
    )
    assert on_postgres(tmp_path, define=define, call="select f() --@extra_output=t").warnings == ()


@pytest.mark.parametrize(("written", "read"), [("orders", "dw.orders"), ("dw.orders", "orders")])
def test_a_table_may_be_named_with_the_database_of_its_connection(tmp_path, written, read):
    lines = [
        sql("load", f"insert into {written} values (1)", connection="my"),
        sql("read", f"select * from {read}", connection="my"),
    ]
    assert parents(load(tmp_path, nodes(*lines), SERVERS)) == {"read": ["load"]}


def test_hive_variables_name_tables_and_are_filled_in_for_the_run(tmp_path):
    script = "set src=dw.orders; set region=us; select '${region}', ${hivevar:bizdate} from ${hiveconf:src}"
    lines = [sql("read", script, options="dialect: hive"), "load: {outputs: [dw.orders]}"]
    node = load(tmp_path, nodes(*lines)).nodes["read"]
    assert origins(node) == {"load": "SQL reads dw.orders"}
    assert node.task.text.endswith("select '${region}', ${bizdate} from dw.orders")
    (mistake,) = mistakes(tmp_path, nodes(sql("read", "from ${hiveconf:src}", options="dialect: hive")))
    assert "unknown parameter 'hiveconf:src'" in mistake
