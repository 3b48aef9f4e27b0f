from tests.core.connectors.contract.entry import EdgeValues, Entry


def _json(text):
    return f"parse_json('{text}')", f"'{text}'"


def _bytes(digits):
    return f"to_binary('{digits}', 'hex')", f"unhex('{digits}')"


class SnowflakeEntry(Entry):
    driver = "snowflake.connector"
    product = r"Snowflake \d"
    edge_values = [
        EdgeValues("boolean", "boolean", ["true", "false"]),
        EdgeValues("number(18,0)", "bigint", ["9" * 18, "-" + "9" * 18, "9" * 17 + "8"]),
        EdgeValues("number(38,0)", "hugeint", [f"'{'9' * 38}'", f"'-{'9' * 38}'", f"'{'9' * 37}8'"]),
        EdgeValues("number(38,18)", "decimal(38,18)", ["'0.100000000000000001'", "'0.1'", f"'{'9' * 20}'"]),
        EdgeValues("float", "double", ["'0.3'", "'0.30000000000000004'", "'5e-324'", "'-inf'", "'NaN'"]),
        EdgeValues("varchar", "varchar", ["''", "' '", "'a'", "'A'", "'NULL'", "'订单😀'", "'x\r\ny'"]),
        EdgeValues("binary", "blob", [_bytes(""), _bytes("00"), _bytes("ff")]),
        EdgeValues("date", "date", ["'0001-01-01'", "'9999-12-31'"]),
        EdgeValues("time", "time", ["'00:00:00'", "'23:59:59.999999'"]),
        EdgeValues(
            "timestamp_ntz(9)",
            "timestamp_ns",
            ["'1969-12-31 23:59:59.999999999'", "'1969-12-31 23:59:59.999999998'"],
        ),
        EdgeValues("timestamp_ntz", "timestamp", ["'0001-01-01'", "'9999-12-31 23:59:59.999999'"]),
        EdgeValues("timestamp_tz", "timestamptz", ["'2026-11-01 01:30:00-04'", "'2026-11-01 01:30:00-05'"]),
        EdgeValues(
            "timestamp_ltz", "timestamptz", ["'9999-12-31 00:00:00+00'", "'2026-03-01 00:00:00.000001+00'"]
        ),
        EdgeValues(
            "variant", "json", [_json('{"b": 1, "a": 2}'), _json('{"b": "1", "a": 2}'), _json("null")]
        ),
        EdgeValues("array", "json", [_json("[]"), _json("[null]"), _json('["undefined"]')]),
    ]
    tricky_queries = {"select $$a;'\\$$": "a;'\\", r"select '\';'": "';", "select 1 // it's; ${none}\n": "1"}
    hidden_writes = (
        "select 1 ->> drop table {table}",
        "with p as procedure () returns int as $$ begin drop table {table}; end $$ call p()",
    )
    slow_query = "select system$wait(600)"

    def start(self, request, folder, cleanup):
        self._server = request.getfixturevalue("snowflake_server")
        return self._server.new_settings()

    def running_tags(self):
        return self._server.running_tags()

    def create_table(self, system, table, columns, rows, partition=None):
        """Snowflake allows no PARSE_JSON in VALUES."""
        declared = ", ".join(f"{name} {type}" for name, type in columns.items())
        inserts = [f"insert into {table} select {', '.join(row)}" for row in rows]
        system.run(f"create table {table} ({declared})", *inserts)


ENTRY = SnowflakeEntry
