"""What SQL tasks and checks write about values that hold secrets."""

import pytest

from tests.commands import PAST

SETTINGS = "connections: {db: {type: sqlite, path: shop.db}}"


@pytest.mark.slow
def test_a_sql_log_hides_a_coloured_password_and_keeps_the_port(shell, monkeypatch):
    monkeypatch.setenv("PG_URL", "postgres://shop:swordfish@db:5432/orders")
    query = "select 'swor' || char(27) || '[0mdfish' as word, 5432 as port, length('${env:PG_URL}') as n"
    dawnline = shell("a: {sql: {file: a.sql, connection: db}}", SETTINGS, {"a.sql": query})
    assert dawnline("run", "--day", PAST).code == 0
    assert "${env:PG_URL}  5432" in dawnline("logs", f"a@{PAST}").out


@pytest.mark.slow
def test_a_check_hides_a_coloured_password_and_keeps_the_port(shell, monkeypatch):
    monkeypatch.setenv("PG_URL", "postgres://shop:swordfish@db:5432/orders")
    query = "select json_extract('{}', 'swor' || char(27) || '[0mdfish 5432'), '${env:PG_URL}'"
    dawnline = shell(f'a: {{check: {{sql: "{query}", connection: db, max_checks: 1}}}}', SETTINGS)
    (dawnline.root / "shop.db").touch()
    assert dawnline("run", "--day", PAST).code == 1
    assert "${env:PG_URL} 5432" in dawnline("logs", f"a@{PAST}").out
