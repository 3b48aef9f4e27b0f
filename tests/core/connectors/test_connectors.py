"""What every connector must provide, and how its settings are converted."""

import dataclasses
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from dawnline.core.common.errors import RefusedError
from dawnline.core.interfaces.connector import CONNECTORS, LOCAL, Connector, connector_to_probe
from dawnline.core.interfaces.prober import ProbeError
from dawnline.core.interfaces.session import DatabaseError
from dawnline.core.interfaces.typed_settings import SettingError
from tests.servers.running import driver

BUILT_IN = CONNECTORS.built_in_names()
DRIVERS = {
    "duckdb",
    "psycopg",
    "pymysql",
    "odps",
    "pypaimon",
    "pyarrow",
    "paramiko",
    "boto3",
    "hdfs_native",
    "pyjindo",
    "confluent_kafka",
}


def modules_after(code):
    program = f"from dawnline.core.interfaces.connector import *\n{code}\nimport sys; print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    return set(done.stdout.split())


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_connector_describes_itself_and_its_keys(name):
    connector = CONNECTORS[name]
    assert connector.name == name
    assert [key for key, field in connector.keys.model_fields.items() if not field.description] == []
    assert connector.runs_sql == ("sql" in connector.checks)
    assert connector.can_compare == ("table" in connector.checks)
    if connector.runs_sql:
        assert connector.dialect.name == name


@pytest.mark.parametrize("name", BUILT_IN)
def test_every_key_reaches_the_typed_settings(name):
    connector = CONNECTORS[name]
    fields = dataclasses.fields(connector.settings_class)
    required = {field.name: "x" for field in fields if field.default is dataclasses.MISSING}
    required.pop("access_key", None)
    required.pop("secret_key", None)
    implied = {"type", "maintenance", "metastore", "token.provider"}
    for key in set(connector.keys.keys()) - implied:
        is_flag = any(field.name == key and field.type in (bool, bool | None) for field in fields)
        values = ("True", "False") if is_flag else ("1", "2")
        first, second = (connector.parse_settings(required | {key: value}) for value in values)
        assert first != second, key


def test_keys_and_dialects_import_no_driver():
    code = "for each in all_connectors(): each.keys, each.runs_sql and each.dialect"
    assert modules_after(code) & (DRIVERS | {"sqlglot"}) == set()


def test_a_session_imports_only_its_own_driver():
    modules = modules_after("CONNECTORS['duckdb'].open_session({'path': ':memory:'}, Path()).close()")
    assert modules & (DRIVERS - {"pyarrow"} | {"pydantic"}) == {"duckdb"}


def test_local_files_can_be_probed_but_are_no_connection_type(tmp_path):
    assert LOCAL not in CONNECTORS
    assert connector_to_probe(LOCAL).open_prober({}, tmp_path, 1).test() == "this machine's files"


def test_stored_text_becomes_typed_settings():
    stored = {"host": "files", "port": "2121", "tls": "True", "passive": "False", "password": " p w "}
    settings = CONNECTORS["ftp"].parse_settings(stored)
    assert (settings.port, settings.tls, settings.passive, settings.password) == (2121, True, False, " p w ")
    assert CONNECTORS["ftp"].parse_settings({"host": "files"}).port == 21
    assert "p w" not in repr(settings)


def test_a_bad_value_is_reported_by_its_key_and_is_not_shown():
    settings = {"host": "127.0.0.1", "port": "hunter2"}
    message = "^port does not have a valid value: expected a whole number$"
    with pytest.raises(ProbeError, match=message):
        CONNECTORS["ftp"].open_prober(settings, Path(), 1)
    driver("pymysql")
    with pytest.raises(DatabaseError, match=message):
        CONNECTORS["mysql"].open_session(settings, Path())
    with pytest.raises(SettingError, match=r"^tls does not have a valid value: expected true or false$"):
        CONNECTORS["ftp"].parse_settings({"host": "files", "tls": "hunter2"})
    with pytest.raises(SettingError, match="has no 'host'"):
        CONNECTORS["ftp"].parse_settings({})


def test_a_read_only_session_creates_a_missing_file_and_then_cannot_write(tmp_path):
    def open_reader():
        return closing(CONNECTORS["duckdb"].open_session({"path": "dw.duckdb"}, tmp_path, read_only=True))

    with open_reader():
        assert (tmp_path / "dw.duckdb").exists()
    with open_reader() as session, pytest.raises(DatabaseError, match="read-only"):
        session.run("create table t (a int)", keep=0)


def test_a_connector_that_runs_sql_must_state_its_dialect():
    with pytest.raises(TypeError, match="both session_path and dialect_path"):

        class Careless(Connector):
            session_path = "careless:connect"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("module", "owner", "name", "settings"),
    [
        ("api.client", "HttpClient", "_MAX_RETRIES", {"uri": "http://127.0.0.1:1", "warehouse": "lake"}),
        (
            "filesystem.pyarrow_file_io",
            "PyArrowFileIO",
            "_create_s3_retry_config",
            {"warehouse": "s3://lake"},
        ),
    ],
)
def test_a_pypaimon_without_a_patched_name_is_refused(monkeypatch, module, owner, name, settings):
    monkeypatch.delattr(getattr(driver(f"pypaimon.{module}"), owner), name)
    with pytest.raises(RefusedError, match=f"pypaimon is not supported, because it has no {name}"):
        CONNECTORS["paimon"].open_prober(settings, Path(), 1)
