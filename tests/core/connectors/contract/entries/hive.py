"""The server is Spark's Thrift server."""

from tests.core.connectors.contract.entry import EdgeValues, Entry, values_sql
from tests.core.connectors.contract.system import System
from tests.servers.hive import SLOW_QUERY

_FIRST_0130 = "'2026-11-01 01:30:00-04:00'"  # In the server's time zone, this hour occurs twice.
_SECOND_0130 = "'2026-11-01 01:30:00-05:00'"


def _cast(type, duckdb_type, values):
    pairs = [(value, value) if isinstance(value, str) else value for value in values]
    return EdgeValues(type, duckdb_type, [(f"cast({ours} as {type})", theirs) for ours, theirs in pairs])


class HiveEntry(Entry):
    driver = "impala"
    product = r"Spark SQL \d"
    text_type = "string"
    edge_values = [
        _cast("boolean", "boolean", ["true", "false"]),
        _cast("tinyint", "tinyint", ["-128", "127"]),
        _cast("smallint", "smallint", ["-32768", "32767"]),
        _cast("int", "int", [str(-(2**31)), str(2**31 - 1)]),
        _cast("bigint", "bigint", [str(-(2**63)), str(2**63 - 1), str(2**63 - 2)]),
        _cast("decimal(38,18)", "decimal(38,18)", ["'0.100000000000000001'", "'0.1'", "0", f"'{'9' * 20}'"]),
        _cast("decimal(38,38)", "decimal(38,38)", [f"'0.{'0' * 37}1'", "0", f"'-0.{'9' * 38}'"]),
        _cast("float", "float", ["'0.1'", "'3.4028235e38'", "'1e-45'", "'NaN'"]),
        _cast("double", "double", ["'0.3'", "'0.30000000000000004'", "'5e-324'", "'NaN'", "'-Infinity'"]),
        _cast("string", "varchar", ["''", "' '", "'a'", "'A'", "'NULL'", "'订单😀'", "'x\r\ny'", "chr(0)"]),
        _cast("string collate utf8_lcase", "varchar", ["'a'", "'A'"]),
        EdgeValues("char(3)", "varchar", ["''", "'a'", "' a'"]),
        _cast("binary", "blob", [("x''", "''"), ("x'00'", r"'\x00'"), ("x'FF'", r"'\xFF'")]),
        _cast("date", "date", ["'0001-01-01'", "'1582-10-10'", "'9999-12-31'", "'10000-01-01'"]),
        _cast("timestamp_ntz", "timestamp", ["'2026-03-08 02:30:00'", "'9999-12-31 23:59:59.999999'"]),
        _cast("timestamp", "timestamptz", [_FIRST_0130, _SECOND_0130, "'1900-01-01 00:00:00.000001+00:00'"]),
        _cast(
            "interval day to second",
            "interval",
            [("interval 1 microsecond", "'1 us'"), ("interval -2 day", "'-2 days'")],
        ),
        _cast("interval year to month", "interval", [("interval 14 month", "'14 months'")]),
        _cast("variant", "json", [('parse_json(\'{"b": 1, "a": 2}\')', """'{"a": 2, "b": 1}'""")]),
        _cast(
            "array<string>",
            "varchar[]",
            [("array()", "[]"), ("array(null)", "[null]"), ("array('null')", "['null']")],
        ),
        _cast(
            "array<double>",
            "double[]",
            [
                ("array('NaN')", "['NaN']"),
                ("array(0.1d + 0.2d)", "[0.30000000000000004::double]"),
                ("array(0.3)", "[0.3]"),
            ],
        ),
        _cast(
            "array<timestamp>",
            "timestamptz[]",
            [(f"array({at})", f"[{at}]") for at in (_FIRST_0130, _SECOND_0130)],
        ),
        _cast(
            "map<int,struct<n:decimal(38,18),b:binary>>",
            "map(int, struct(n decimal(38,18), b blob))",
            [
                ("map(2, null, 1, null)", "map {1: null, 2: null}"),
                ("map(2, struct(null, null), 1, null)", "map {1: null, 2: {n: null, b: null}}"),
                (
                    "map(1, struct(0.100000000000000001, x'5CFF'))",
                    r"map {1: {n: 0.100000000000000001, b: '\x5C\xFF'}}",
                ),
                ("map(1, struct(0.1, x'5CFF'))", r"map {1: {n: 0.1, b: '\x5C\xFF'}}"),
            ],
        ),
    ]
    string_forms = ("'${v}'", '"${v}"')
    odd_table = "order"  # The metastore allows only letters, digits and `_`.
    odd_column = "From 100%?"
    tricky_queries = {
        r"select '\';' as v": "';",
        'select "a;\'" as v': "a;'",
        r"select r'\' as v": "\\",
        "select /* /* ; */ ' */ 1": "1",
    }
    hidden_writes = ("from {table} insert into {table} select id",)
    slow_query = SLOW_QUERY

    def start(self, request, folder, cleanup):
        self._server = request.getfixturevalue("spark_server")
        System("hive", self, self._server.settings, folder).run(
            "drop database if exists contract cascade", "create database contract"
        )
        return self._server.settings | {"schema": "contract"}

    def running_tags(self):
        return self._server.running_tags()

    def create_table(self, system, table, columns, rows, partition=None):
        declared = ", ".join(f"{name} {type}" for name, type in columns.items())
        # The metastore cannot filter on a partition key that has an odd name.
        partitions = f"partitioned by ({partition})" if partition and partition.isidentifier() else ""
        system.run(
            f"create table {table} ({declared}) using parquet {partitions}",
            f"insert into {table} values {values_sql(rows)}",
        )


ENTRY = HiveEntry
