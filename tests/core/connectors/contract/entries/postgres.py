from tests.core.connectors.contract.entry import EdgeValues, Entry
from tests.servers.databases import new_database


class PostgresEntry(Entry):
    driver = "psycopg"
    product = r"PostgreSQL \d"
    edge_values = [
        EdgeValues("boolean", "boolean", ["true", "false"]),
        EdgeValues("bigint", "bigint", [str(-(2**63)), str(2**63 - 1), str(2**63 - 2)]),
        EdgeValues("numeric", "decimal(38,18)", ["'0.100000000000000001'", "'0.1'", f"'{'9' * 20}'"]),
        EdgeValues("real", "float", ["'0.1'", "'3.4028235e38'", "'NaN'"]),
        EdgeValues("float8", "double", ["'0.3'", "'0.30000000000000004'", "'5e-324'", "'-Infinity'"]),
        EdgeValues("text", "varchar", ["''", "' '", "'a'", "'A'", "'NULL'", "'订单😀'", "'x\r\ny'"]),
        EdgeValues("bytea", "blob", ["''", r"'\x00'", r"'\xFF'"]),
        EdgeValues("date", "date", ["'0001-01-01'", "'9999-12-31'", "'infinity'"]),
        EdgeValues("timestamp", "timestamp", ["'2026-03-01'", "'2026-03-01 00:00:00.000001'"]),
        EdgeValues("timestamptz", "timestamptz", ["'2026-11-01 01:30:00-04'", "'2026-11-01 01:30:00-05'"]),
        EdgeValues("jsonb", "json", ["""'{"b": 1, "a": 2}'""", """'{"b": "1", "a": 2}'""", "'null'"]),
        EdgeValues("int[]", "int[]", [("'{}'", "[]"), ("'{NULL}'", "[null]"), ("'{1,2}'", "[1, 2]")]),
    ]
    string_forms = ("'${v}'", "E'${v}'", "E''\n'${v}'", "$q$${v}$q$")
    tricky_queries = {"select $$a;'$$": "a;'", r"select E'\';'": "';", "select /* /* ; */ ' */ 1": "1"}
    hidden_writes = ("with gone as (delete from {table} returning id) select count(*) from gone",)
    slow_query = "select 1 from pg_sleep(600)"

    def start(self, request, folder, cleanup):
        self._login = new_database(request.getfixturevalue("postgres_admin"))
        return self._login.settings

    def running_tags(self):
        listing = f"""select application_name from pg_stat_activity
            where datname = current_database() and state = 'active' and pid <> pg_backend_pid()
            and position('{self.slow_query}' in query) > 0"""
        return [tag for (tag,) in self._login.rows(listing)]


ENTRY = PostgresEntry
