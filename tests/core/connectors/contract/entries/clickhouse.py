from tests.core.connectors.contract.entry import EdgeValues, Entry, values_sql


def _ends(bits, is_signed):
    low = -(2 ** (bits - 1)) if is_signed else 0
    high = low + 2**bits - 1
    return [f"'{low}'", f"'{high}'", f"'{high - 1}'"]


def _instants(*texts):
    """Return times in UTC, whatever the zone of the column is."""
    return [(f"toDateTime64('{text}', 6, 'UTC')", f"'{text}+00'") for text in texts]


class ClickHouseEntry(Entry):
    driver = "clickhouse_connect"
    product = r"ClickHouse \d"
    text_type = "String"
    booleans = ("1", "0")
    edge_values = [
        EdgeValues("Bool", "boolean", ["true", "false"]),
        EdgeValues("Int8", "tinyint", _ends(8, True)),
        EdgeValues("UInt32", "bigint", _ends(32, False)),
        EdgeValues("Int64", "bigint", _ends(64, True)),
        EdgeValues("UInt64", "ubigint", _ends(64, False)),
        EdgeValues("Int128", "hugeint", _ends(128, True)),
        EdgeValues("UInt128", "uhugeint", _ends(128, False)),
        EdgeValues("Int256", "bignum", _ends(256, True)),
        EdgeValues("UInt256", "varchar", _ends(256, False)),
        EdgeValues("Decimal(38,18)", "decimal(38,18)", ["'0.100000000000000001'", "'0.1'", f"'{'9' * 20}'"]),
        EdgeValues("Decimal(76,40)", "varchar", [f"'{'9' * 36}.{'9' * 39}{last}'" for last in "89"]),
        EdgeValues("Float32", "float", ["0.1", "3.4028234e38", "'NaN'"]),
        EdgeValues("Float64", "double", ["0.3e0", "0.30000000000000004e0", "5e-324", "'-inf'", "'NaN'"]),
        EdgeValues(
            "String",
            "varchar",
            ["''", "' '", "'a'", "'A'", "'NULL'", "'订单😀'", (r"'a\0'", "'a' || chr(0)")],
        ),
        EdgeValues("String", "blob", ["''", r"'\x00'", r"'\xFF'", r"'\xFE'"]),
        EdgeValues("FixedString(3)", "varchar", ["''", "'a'", "'a '", "'订'"]),
        EdgeValues("FixedString(2)", "blob", [r"'\x00\x00'", r"'\xFF\x00'", r"'a\x00'"]),
        EdgeValues("Enum8('a,(' = -1, 'b' = 2)", "varchar", ["'a,('", "'b'"]),
        EdgeValues("Date", "date", ["'1970-01-01'", "'2149-06-06'"]),
        EdgeValues("Date32", "date", ["'1900-01-01'", "'2299-12-31'"]),
        EdgeValues(
            "DateTime('Asia/Tokyo')", "timestamptz", _instants("1970-01-01 00:00:00", "2106-02-07 06:28:15")
        ),
        EdgeValues(
            "DateTime64(6, 'America/New_York')",
            "timestamptz",
            _instants(
                "2026-11-01 05:30:00",
                "2026-11-01 06:30:00",
                "1900-01-01 00:00:00.000001",
                "2299-12-31 23:59:59.999999",
            ),
        ),
        EdgeValues(
            "DateTime64(9, 'UTC')", "timestamp_ns", [f"'2026-03-01 00:00:00.00000000{n}'" for n in "12"]
        ),
        EdgeValues("UUID", "uuid", [f"'00112233-4455-6677-8899-aabbccddeef{last}'" for last in "ef"]),
        EdgeValues("IPv4", "varchar", ["'0.0.0.0'", "'255.255.255.254'"]),
        EdgeValues("IPv6", "varchar", ["'::'", "'2001:db8::1'"]),
    ]
    string_forms = ("'${v}'", "$q$${v}$q$")
    tricky_queries = {
        "select $$a;'$$": "a;'",
        r"select '\';'": "';",
        "select /* /* ; */ ' */ 1": "1",
        "select # it's;\n2 // it's;\n": "2",
        r"select 3 as `a\`;`": "3",
        "select \N{LEFT SINGLE QUOTATION MARK}a;b\N{RIGHT SINGLE QUOTATION MARK}": "a;b",
    }
    slow_query = "select sum(sleepEachRow(0.1)) from numbers(6000) settings max_block_size = 1"

    def start(self, request, folder, cleanup):
        self._database = request.getfixturevalue("clickhouse_server").new_database()
        return self._database.settings

    def running_tags(self):
        return self._database.running_tags()

    def create_table(self, system, table, columns, rows, partition=None):
        declared = ", ".join(f"{name} Nullable({type})" for name, type in columns.items())
        engine = f"engine = MergeTree order by tuple() partition by {partition or 'tuple()'}"
        system.run(
            f"create table {table} ({declared}) {engine} settings allow_nullable_key = 1",
            f"insert into {table} values {values_sql(rows)}",
        )


ENTRY = ClickHouseEntry
