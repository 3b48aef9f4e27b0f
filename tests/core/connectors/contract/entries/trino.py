from tests.core.connectors.contract.entry import EdgeValues, Entry


def typed(type, *texts):
    """Return values that both systems read from the same text."""
    return [(f"{type} '{text}'", f"'{text}'") for text in texts]


class TrinoEntry(Entry):
    driver = "trino"
    product = r"Trino \d"
    skips = {
        "test_the_differences_are_stored_and_replace_the_earlier_ones": (
            "the memory catalog has no DELETE, so test_trino.py tests this on Iceberg"
        )
    }
    edge_values = [
        EdgeValues("boolean", "boolean", ["true", "false"]),
        EdgeValues("tinyint", "tinyint", typed("tinyint", -128, 127)),
        EdgeValues("bigint", "bigint", typed("bigint", -(2**63), 2**63 - 1, 2**63 - 2)),
        EdgeValues(
            "decimal(38,18)", "decimal(38,18)", typed("decimal", "0.100000000000000001", "0.1", "9" * 20)
        ),
        EdgeValues("real", "float", typed("real", "0.1", "3.4028235e38", "NaN", "Infinity", "1e-45")),
        EdgeValues("double", "double", typed("double", "0.3", "0.30000000000000004", "5e-324", "-Infinity")),
        EdgeValues("varchar", "varchar", ["''", "' '", "'a'", "'A'", "'NULL'", "'订单😀'", "'x\r\ny'"]),
        EdgeValues("char(3)", "varchar", typed("char", "a", " a", "abc")),
        EdgeValues("varbinary", "blob", [("x''", "''"), ("x'00'", r"'\x00'"), ("x'FF'", r"'\xFF'")]),
        EdgeValues("date", "date", typed("date", "0001-01-01", "9999-12-31", "1582-10-10", "12345-01-01")),
        EdgeValues("time(6)", "time", typed("time", "00:00:00", "23:59:59.999999")),
        EdgeValues(
            "timestamp(6)", "timestamp", typed("timestamp", "2026-03-01", "2026-03-01 00:00:00.000001")
        ),
        EdgeValues(
            "timestamp(9)", "timestamp_ns", typed("timestamp", "2026-03-01", "2026-03-01 00:00:00.000000001")
        ),
        EdgeValues(
            "timestamp(6) with time zone",
            "timestamptz",
            typed("timestamp", "2026-11-01 01:30:00.000001-04:00", "2026-11-01 01:30:00.000001-05:00"),
        ),
        EdgeValues(
            "interval day to second",
            "interval",
            [("interval '-0.001' second", "'-1 ms'"), ("interval '2' day", "'48 hours'")],
        ),
        EdgeValues("interval year to month", "interval", [("interval '-14' month", "'-14 months'")]),
        EdgeValues("uuid", "uuid", typed("uuid", "12151fd2-7586-11e9-8f9e-2a86e4085a59")),
        EdgeValues("json", "json", typed("json", '{"b": 1, "a": 2}', '{"b": "1", "a": 2}', "null")),
        EdgeValues(
            "array(double)",
            "double[]",
            [
                ("array[]", "[]"),
                ("array[null]", "[null]"),
                ("array[nan(), 1e0 / 3]", "['nan'::double, 1 / 3]"),
            ],
        ),
        EdgeValues(
            "map(varchar, array(decimal(38,0)))",
            "map(varchar, decimal(38,0)[])",
            [
                ("map()", "map()"),
                ("map(array['a'], array[null])", "map(['a'], [null])"),
                (f"map(array['a'], array[array[decimal '{10**37}']])", f"map(['a'], [[{10**37}]])"),
                (f"map(array['a'], array[array[decimal '{10**37 + 1}']])", f"map(['a'], [[{10**37 + 1}]])"),
            ],
        ),
        EdgeValues(
            'array(row(a varchar, "b, c" date))',
            'struct(a varchar, "b, c" date)[]',
            [
                ("array[null]", "[null]"),
                ("array[row(null, null)]", "[row(null, null)]"),
                ("array[row('null', date '2026-03-01')]", "[row('null', date '2026-03-01')]"),
            ],
        ),
    ]
    string_forms = ("'${v}'", "U&'${v}'")
    tricky_queries = {
        r"select 'a\' || ';'": "a\\;",
        r"select U&'\0041;'": "A;",
        "with function f() returns int begin if true then return 1; end if; return 2; end select f()": "1",
    }
    slow_query = "select count(*) as slow from tpch.sf100000.lineitem where comment = 'none'"

    def start(self, request, folder, cleanup):
        self._server = request.getfixturevalue("trino_server")
        return self._server.tls_settings | {"schema": self._server.new_schema()}

    def running_tags(self):
        return self._server.running_sources("as slow")


ENTRY = TrinoEntry
