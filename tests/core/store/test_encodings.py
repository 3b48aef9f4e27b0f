from dataclasses import replace

import pytest

from tests.commands import PAST
from tests.servers.databases import Login

NODE = "海: {shell: 'true', params: {sign: 🌅}}"


@pytest.fixture
def database_in(postgres_admin):
    def create(encoding):
        name = f"encoded_{encoding.lower()}"
        postgres_admin.rows(
            f"create database {name} owner {Login.user} encoding {encoding} template template0"
        )
        return replace(postgres_admin, database=name, user=Login.user, password=Login.password)

    return create


@pytest.mark.parametrize("encoding", ["LATIN1", "WIN1252", "EUC_JP"])
def test_a_database_that_cannot_hold_all_text_is_refused_untouched(database_in, shell, encoding):
    login = database_in(encoding)
    dawnline = shell(NODE, f"database: {login.url}")
    for command in (["deploy", "--yes"], ["run", "--day", PAST], ["status"]):
        reply = dawnline(*command)
        assert reply.code != 0
        assert f"has the encoding {encoding}" in reply.err
        assert "UTF8" in reply.err
    assert login.rows("select 1 from pg_namespace where nspname = 'dawnline'") == []


@pytest.mark.parametrize("encoding", ["UTF8", "SQL_ASCII"])
def test_all_text_is_kept_whatever_client_encoding_is_set(database_in, shell, monkeypatch, encoding):
    login = database_in(encoding)
    login.rows(f"alter database {login.database} set client_encoding = LATIN1")
    monkeypatch.setenv("PGCLIENTENCODING", "LATIN1")
    options = "client_encoding=LATIN1&options=-cclient_encoding%3DLATIN1"
    dawnline = shell(NODE, f"database: {login.url}?{options}")
    assert dawnline("run", "--day", PAST).code == 0
    assert dawnline.json("show", f"海@{PAST}")["params"] == {"sign": "🌅"}
