"""MaxCompute cannot run here. The real SDK talks to a stand-in, which runs Spark SQL on DuckDB."""

import sqlglot

from tests.core.connectors.contract.entry import WRONG_SECRET, EdgeValues, Entry, values_sql
from tests.servers.replies import replying
from tests.servers.running import HOST, driver, free_port


class MaxComputeEntry(Entry):
    driver = "odps"
    product = "the MaxCompute project shop"
    marks = ("slow",)
    skips = {
        "test_the_differences_are_stored_and_replace_the_earlier_ones": "the stand-in runs only queries",
    }
    text_type = "string"
    # The stand-in's tables are DuckDB's, so the first type of each pair is DuckDB's too.
    edge_values = [
        EdgeValues(type, type, values)
        for type, values in {
            "boolean": ["true", "false"],
            "bigint": [str(-(2**63) + 1), str(2**63 - 1), str(2**63 - 2)],
            "decimal(38,18)": ["'0.100000000000000001'", "'0.1'", f"'{'9' * 20}'"],
            "double": ["'0.3'", "'0.30000000000000004'", "'nan'", "'-inf'"],
            "string": ["''", "' '", "'a'", "'A'", "'NULL'", "'订单😀'"],
            "date": ["'0001-01-01'", "'9999-12-31'"],
            "timestamp_ns": ["'2026-03-01'", "'2026-03-01 00:00:00.000000001'"],
        }.items()
    ]
    string_forms = ("'${v}'", '"${v}"')
    odd_table = "order"
    odd_column = "from"
    tricky_queries = {r"select '\';' as v": "';", 'select "a;\'" as v': "a;'"}
    hidden_writes = ("from {table} insert into {table} select id",)
    slow_query = "select count(*) from endless"
    wrong_login = {"access_key": "wrong", "secret_key": WRONG_SECRET}

    def start(self, request, folder, cleanup):
        self._service = driver("tests.servers.maxcompute_tunnel").QueriedMaxCompute()
        cleanup.enter_context(self._service.database)
        self._service.endpoint = f"{cleanup.enter_context(replying(self._service))}/api"
        self._service.outcomes[self.slow_query] = ("Running", "")
        return self._service.settings

    def running_tags(self):
        return [str(job.hints) for job in self._service.jobs if job.status == "Running"]

    def unreachable(self):
        return {"endpoint": f"http://{HOST}:{free_port()}/api"}

    def create_table(self, system, table, columns, rows, partition=None):
        declared = ", ".join(f'"{name.strip("`")}" {type}' for name, type in columns.items())
        (values,) = sqlglot.transpile(f"values {values_sql(rows)}", "spark", "duckdb")
        self._service.create(table.strip("`"), declared, values, partition and partition.strip("`"))


ENTRY = MaxComputeEntry
