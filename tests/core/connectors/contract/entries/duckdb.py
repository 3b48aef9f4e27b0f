from tests.core.connectors.contract.entry import EdgeValues, Entry


class DuckDbEntry(Entry):
    driver = "duckdb"
    product = "DuckDB"
    marks = ()
    skips = {
        "test_a_refused_login_is_a_clear_failure": "a file has no login",
        "test_a_server_that_is_down_is_a_clear_failure": "a file has no server",
        "test_the_query_of_a_comparison_ends_after_its_process_got_sigkill": "a file has no server",
    }
    edge_values = [
        EdgeValues(type, type, values)
        for type, values in {
            "hugeint": [str(2**127 - 1), str(2**127 - 2), str(-(2**127) + 1)],
            "decimal(38,18)": ["'0.100000000000000001'", "'0.1'"],
            "double": ["'0.3'", "'0.30000000000000004'", "'5e-324'", "'nan'", "'-inf'"],
            "varchar": ["''", "' '", "'a'", "'A'", "'NULL'"],
            "blob": ["''", r"'\x00'", r"'\x00\x00'"],
            "timestamp_ns": ["'2026-03-01'", "'2026-03-01 00:00:00.000000001'"],
            "varchar[]": ["[]", "[null]", "['NULL']"],
        }.items()
    ]
    string_forms = ("'${v}'", "$q$${v}$q$")
    tricky_queries = {"select $$a;'$$": "a;'", r"select E'\';'": "';", "select /* /* ; */ ' */ 1": "1"}
    slow_query = "select count(*) from range(1000000000000) where hash(range) = 1"

    def start(self, request, folder, cleanup):
        return {"path": str(folder / "shop.duckdb")}


ENTRY = DuckDbEntry
