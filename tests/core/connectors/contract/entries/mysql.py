from tests.core.connectors.contract.entry import EdgeValues, Entry
from tests.servers.databases import new_database


class MySqlEntry(Entry):
    driver = "pymysql"
    product = r"(MariaDB|MySQL) \d"
    text_type = "varchar(200)"
    booleans = ("1", "0")
    edge_values = [
        EdgeValues("bigint", "bigint", [str(-(2**63)), str(2**63 - 1), str(2**63 - 2)]),
        EdgeValues("bigint unsigned", "ubigint", [str(2**64 - 1), str(2**64 - 2)]),
        EdgeValues("decimal(38,18)", "decimal(38,18)", ["'0.100000000000000001'", "'0.1'", f"'{'9' * 20}'"]),
        EdgeValues("float", "float", ["0.1", "1234567", "1234568"]),
        EdgeValues("double", "double", ["'0.3'", "'0.30000000000000004'", "'1.7976931348623157e308'"]),
        EdgeValues("text", "varchar", ["''", "' '", "'a'", "'A'", "'NULL'", "'订单😀'", "'x\r\ny'"]),
        EdgeValues("blob", "blob", ["''", ("x'00'", r"'\x00'"), ("x'ff'", r"'\xFF'")]),
        EdgeValues("date", "date", ["'0001-01-01'", "'9999-12-31'"]),
        EdgeValues("datetime(6)", "timestamp", ["'2026-03-01'", "'2026-03-01 00:00:00.000001'"]),
    ]
    string_forms = ("'${v}'", '"${v}"', "# it's\n'${v}'", "if(1--1, '${v}', '')")
    tricky_queries = {r"select '\';' # it's;" + "\n": "';", "select 1--1": "2", "select /*!40101 3 */": "3"}
    # MariaDB notices by itself that the client of a SLEEP() has gone, so that would prove nothing.
    slow_query = "select benchmark(1e12, md5(1))"

    def start(self, request, folder, cleanup):
        self._login = new_database(request.getfixturevalue("mysql_admin"))
        self._login.rows("create function erase() returns int begin delete from untouched; return 1; end")
        self.hidden_writes = ("select erase()",)
        return self._login.settings

    def running_tags(self):
        return [query for query in self._login.queries() if self.slow_query in query]


ENTRY = MySqlEntry
