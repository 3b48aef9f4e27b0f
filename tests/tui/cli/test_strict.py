"""`validate` finds misspelt tables, and `--strict` fails on them."""

import os
import shutil
import subprocess
import sys

import pytest

from dawnline.core.config.reading.external_tables import is_near_miss
from dawnline.core.workspace.samples import SAMPLE
from tests.commands import Shell

DB = "connections: {db: {type: sqlite, path: a.db}, other: {type: sqlite, path: b.db}}\n"


def copies(*pairs, connection="db"):
    return "".join(
        f"to_{target.replace('.', '_')}: {{sql: {{connection: {connection},"
        f" text: 'insert into {target} select * from {source}'}}}}\n"
        for source, target in pairs
    )


@pytest.mark.parametrize(
    "typo", ["dw.order_itmes", "dw.order_item", "dw.orderitems", "dw.ordder_items", "dw.order_itens"]
)
def test_a_misspelt_table_is_a_warning_and_fails_a_strict_check_at_its_line(shell, typo):
    nodes = copies(("raw.items", "dw.order_items")) + "report: {sql: {connection: db, file: report.sql}}"
    dawnline = shell(nodes, DB + "external_tables: raw.*", {"report.sql": f"select *\nfrom {typo}"})
    (warning,) = dawnline.json("validate")["warnings"]
    assert warning.startswith(f"report.sql:2: 'report' reads {typo}, ")
    assert "did you mean dw.order_items" in warning
    (mistake,) = dawnline.json("validate", "--strict", code=2)["mistakes"]
    assert (mistake["file"], mistake["line"]) == ("report.sql", 2)


@pytest.mark.parametrize(
    "names",
    [
        "dw.orders_2024 dw.orders_2025",
        "dw.orders dw.orders2",
        "dw.t_1_11 dw.t_11_1",
        "ods.orders dwd.orders",
        "ods.orders ads.orders",
        "dw.dwd_orders dw.dws_orders",
        "dw.stg_a dw.stg_b",
        "dw.orders_di dw.orders_df",
        "dw.sales_eu dw.sales_us",
        "dw.sales_east dw.sales_west",
        "dw.imports dw.exports",
        "dw.height dw.weight",
        "dw.rate dw.crate",
    ],
)
def test_names_that_differ_on_purpose_are_no_near_miss(names):
    assert not is_near_miss(*names.split())


def test_a_source_of_the_output_or_a_table_on_another_connection_is_no_near_miss(shell):
    nodes = copies(("customer", "staged"), ("staged", "customers"), ("customer", "audit"))
    dawnline = shell(nodes + copies(("stages", "log"), connection="other"), DB)
    assert dawnline.json("validate")["warnings"] == []


@pytest.mark.parametrize("entry", ["ordrs", "SHOP.Ordrs", "ord?s", "'*'", "shop.*", "main.ordrs"])
def test_a_listed_table_never_warns(shell, entry):
    nodes = "load: {shell: 'true', outputs: [shop.orders]}\n" + copies(("ordrs", "report"))
    assert shell(nodes, DB)("validate", "--strict").code == 2
    assert shell(nodes, f"{DB}external_tables:\n- {entry}").json("validate", "--strict")["warnings"] == []


def test_strict_fails_on_an_unlisted_table_and_on_any_warning(shell):
    dawnline = shell(copies(("raw.clicks", "clicks")) + "idle: {shell: '# nothing'}", DB)
    assert dawnline("validate").code == 0
    table, idle = dawnline("validate", "--strict").err.splitlines()
    assert table.startswith("workflows/main.yaml:2: 'to_clicks' reads raw.clicks, which no node outputs")
    assert idle.startswith("workflows/main.yaml:3: the shell script has no command")


@pytest.mark.slow
def test_strict_passes_without_secrets_and_without_drivers(shell):
    settings = """
        database: "postgresql://etl:${env:NO_1}@127.0.0.1/state?sslmode=${env:NO_2}"
        executor: {type: celery, broker: "rediss://${env:NO_3}"}
        channels: {oncall: "${env:NO_4}"}
        connections:
          db: {type: postgres, url: "${env:NO_5}"}
          store: {type: mysql, url: "mysql://127.0.0.1/a?ssl_ca=ca.pem&ssl_verify_cert=${env:NO_6}"}
          odps: {type: maxcompute, endpoint: "http://127.0.0.1", project: p, access_key: "${env:NO_7}",
                 secret_key: "${env:NO_8}"}
    """
    nodes = (
        copies(("a", "a")) + copies(("b", "b"), connection="store") + copies(("c", "c"), connection="odps")
    )
    root = shell(nodes, settings).root
    program = (
        "import sys; sys.modules.update(dict.fromkeys(['psycopg', 'pymysql', 'odps', 'celery', 'redis']));"
        "from dawnline.tui.cli.main import main; main()"
    )
    line = [sys.executable, "-c", program, "-C", root, "validate", "--strict"]
    done = subprocess.run(line, capture_output=True, text=True, env={"PATH": os.environ["PATH"]}, check=False)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.slow
def test_the_sample_and_the_starter_pass(shell, tmp_path):
    starter = shell()
    starter("init")
    for dawnline in (starter, Shell(shutil.copytree(SAMPLE, tmp_path / "shop"))):
        assert dawnline.json("validate", "--strict")["warnings"] == []
