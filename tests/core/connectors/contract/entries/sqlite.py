from tests.core.connectors.contract.entry import EdgeValues, Entry


class SqliteEntry(Entry):
    driver = "sqlite3"
    product = "SQLite"
    marks = ()
    skips = {
        "test_a_refused_login_is_a_clear_failure": "a file has no login",
        "test_a_server_that_is_down_is_a_clear_failure": "a file has no server",
        "test_the_query_of_a_comparison_ends_after_its_process_got_sigkill": "a file has no server",
        "test_a_missing_driver_gives_its_install_command": "its driver is a part of Python",
        "test_a_syntax_error_names_its_line": "Python's driver does not give the place of an error",
    }
    booleans = ("1", "0")
    edge_values = [
        EdgeValues("integer", "bigint", [str(-(2**63)), str(2**63 - 1), str(2**63 - 2)]),
        EdgeValues("real", "double", ["3e-1", "3.0000000000000004e-1", ("9e999", "'inf'")]),
        EdgeValues("text collate nocase", "varchar", ["''", "' '", "'a'", "'A'", "'NULL'", "'订单😀'"]),
        EdgeValues("blob", "blob", [("x''", "''"), ("x'00'", r"'\x00'"), ("x'ff'", r"'\xFF'")]),
    ]
    tricky_queries = {"select 1 as [a;']": "1", "select 2 as `a;'`": "2", r"select '\'": "\\"}
    slow_query = "with recursive n(i) as (select 1 union all select i + 1 from n) select count(*) from n"

    def start(self, request, folder, cleanup):
        return {"path": str(folder / "shop.sqlite")}

    def date(self, text):
        return f"'{text}'"


ENTRY = SqliteEntry
