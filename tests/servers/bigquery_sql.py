"""Runs GoogleSQL for the stand-in of BigQuery, by translating it to DuckDB.

DuckDB has no number of 76 digits, so a BIGNUMERIC is a DECIMAL(38,12) here. Control flow is not run.
"""

import base64
import json
import math
import re
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import duckdb
import sqlglot
from sqlglot import exp

_TYPE_NAMES = {
    "varchar": "STRING",
    "blob": "BYTES",
    "double": "FLOAT",
    "timestamp": "DATETIME",
    "timestamp with time zone": "TIMESTAMP",
    "struct": "RECORD",
    **dict.fromkeys(("integer", "bigint", "hugeint"), "INTEGER"),
}
_DECIMALS = {"DECIMAL": "DECIMAL(38,9)", "BIGDECIMAL": "DECIMAL(38,12)"}
_SETUP = """
create table endless (id bigint);
create macro bq_user() as 'etl@shop-project.iam.gserviceaccount.com';
create macro bq_fingerprint(x) as (hash(x) >> 1)::bigint;
create macro bq_json(x) as case when typeof(x) = 'JSON' then x::varchar else bq_json_of(x) end;
create macro bq_bytes(x) as encode(x::varchar);
create macro bq_text(x) as case when typeof(x) = 'BLOB' then decode(x::varchar::blob) else x::varchar end;
"""


class ApiError(Exception):
    def __init__(self, status, reason, message):
        self.status = status
        self.error = {"reason": reason, "message": message}


def invalid_query(message):
    return ApiError(400, "invalidQuery", message)


def open_database(project):
    database = duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})
    database.execute(f"attach ':memory:' as \"{project}\"")
    database.create_function("bq_json_of", _to_json_string, None, "VARCHAR", null_handling="special")
    database.execute(_SETUP)
    return database


def parse(script):
    try:
        return [tree for tree in sqlglot.parse(script, read="bigquery") if tree]
    except sqlglot.ParseError as error:
        place = error.errors[0]
        raise invalid_query(f"Syntax error: Unexpected input at [{place['line']}:{place['col']}]") from None


def to_duckdb(tree, variables):
    def call(name, *arguments):
        return exp.Anonymous(this=name, expressions=list(arguments))

    def rewritten(node):
        if isinstance(node, exp.DataType) and node.this.name in _DECIMALS and not node.expressions:
            return exp.DataType.build(_DECIMALS[node.this.name], dialect="duckdb")
        if isinstance(node, exp.Cast) and node.to.is_type("text", "binary"):
            return call("bq_text" if node.to.is_type("text") else "bq_bytes", node.this)
        if isinstance(node, exp.JSONFormat):
            return call("bq_json", node.this)
        if isinstance(node, exp.FarmFingerprint):
            return call("bq_fingerprint", *node.expressions)
        if isinstance(node, exp.SessionUser):
            return call("bq_user")
        if isinstance(node, exp.Format):
            return call("printf", node.this, *node.expressions)
        if isinstance(node, exp.Column) and node.name in variables:
            return call("getvariable", exp.Literal.string(node.name))
        if isinstance(node, exp.Table) and node.name.upper() == "INFORMATION_SCHEMA.PARTITIONS":
            return exp.to_table("memory.main.partitions")
        if isinstance(node, exp.CollateColumnConstraint):
            return exp.CollateColumnConstraint(this=exp.var("nocase"))
        return node

    for node in reversed(list(tree.walk())):
        if (replacement := rewritten(node)) is not node:
            node.replace(replacement)
    return tree.sql("duckdb", unsupported_level=sqlglot.ErrorLevel.IGNORE)


def translate_error(error, project, dataset):
    if missing := re.search(r"Table with name (.*?) does not exist", str(error)):
        return ApiError(404, "notFound", f"Not found: Table {project}:{dataset}.{missing[1]} was not found")
    return invalid_query(str(error).split("\n")[0])


def field_of(name, type):
    if type.id == "list":
        return field_of(name, type.child) | {"mode": "REPEATED"}
    kind = "JSON" if str(type) == "JSON" else _TYPE_NAMES.get(type.id, type.id.upper())
    field = {"name": name, "type": kind, "mode": "NULLABLE"}
    if type.id == "struct":
        field["fields"] = [field_of(*child) for child in type.children]
    if type.id == "decimal":
        digits = {key: str(value) for key, value in type.children}
        field["type"] = "BIGNUMERIC" if int(digits["scale"]) > 9 else "NUMERIC"
        if str(type) not in _DECIMALS.values():
            field |= digits
    return field


def row_of(values):
    return {"f": [{"v": _cell(value)} for value in values]}


def _cell(value):
    if isinstance(value, list):
        return [{"v": _cell(item)} for item in value]
    if isinstance(value, dict):
        return row_of(value.values())
    if isinstance(value, datetime) and value.tzinfo:
        return str((value - datetime(1970, 1, 1, tzinfo=UTC)) // timedelta(microseconds=1))
    plain = _as_json(value)
    return plain if plain is None or isinstance(plain, str) else json.dumps(plain)


def _as_json(value):
    """Follow the JSON encodings that BigQuery documents for TO_JSON_STRING."""
    if isinstance(value, list):
        return [_as_json(item) for item in value]
    if isinstance(value, dict):
        return {name: _as_json(item) for name, item in value.items()}
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    if isinstance(value, Decimal):
        return f"{value:f}".rstrip("0").rstrip(".") if value % 1 else _as_json(int(value))
    if isinstance(value, float) and not math.isfinite(value):
        return json.dumps(value)
    if isinstance(value, datetime) and value.tzinfo:
        return value.astimezone(UTC).isoformat().replace("+00:00", "Z")
    if isinstance(value, date | time):
        return value.isoformat()
    return str(value) if isinstance(value, int) and abs(value) > 2**53 else value


def _to_json_string(value):
    return json.dumps(_as_json(value), ensure_ascii=False, separators=(",", ":"))
