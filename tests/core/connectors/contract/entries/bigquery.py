from tests.core.connectors.contract.entry import WRONG_SECRET, EdgeValues, Entry
from tests.servers.running import HOST, free_port


def typed(type, *texts):
    return [(f"cast('{text}' as {type})", f"'{text}'") for text in texts]


class BigQueryEntry(Entry):
    driver = "google.cloud.bigquery"
    product = "BigQuery, as etl@"
    text_type = "string"
    edge_values = [
        EdgeValues("bool", "boolean", ["true", "false"]),
        EdgeValues("int64", "bigint", [str(-(2**63)), str(2**63 - 1), str(2**63 - 2)]),
        EdgeValues(
            "numeric", "decimal(38,9)", typed("numeric", "0.100000001", "0.1", "9" * 29 + ".999999999")
        ),
        EdgeValues(
            "bignumeric", "decimal(38,12)", typed("bignumeric", "0.100000000001", "0.1", "-" + "9" * 26)
        ),
        EdgeValues(
            "float64", "double", typed("float64", "0.3", "0.30000000000000004", "5e-324", "NaN", "-inf")
        ),
        EdgeValues("string", "varchar", ["''", "' '", "'a'", "'A'", "'NULL'", "'订单😀'"]),
        EdgeValues(
            "bytes", "blob", [("b''", "''"), ("from_hex('00')", r"'\x00'"), ("from_hex('ff')", r"'\xFF'")]
        ),
        EdgeValues("date", "date", ["'0001-01-01'", "'9999-12-31'"]),
        EdgeValues("time", "time", ["'00:00:00'", "'23:59:59.999999'"]),
        EdgeValues("datetime", "timestamp", ["'2026-03-01'", "'2026-03-01 00:00:00.000001'"]),
        EdgeValues("timestamp", "timestamptz", ["'2026-11-01 01:30:00-04'", "'2026-11-01 01:30:00-05'"]),
        EdgeValues(
            "json", "json", [(f"json '{each}'", f"'{each}'") for each in ('{"b":1}', '{"b":"1"}', "null")]
        ),
        EdgeValues(
            "struct<n int64, tags array<string>>",
            "struct(n bigint, tags text[])",
            [
                (f"struct({n} as n, {tags} as tags)", f"{{n: {n}, tags: {tags}}}")
                for n, tags in ((2**63 - 1, "['a']"), (2**63 - 2, "['a']"), (2**63 - 2, "['a', '']"))
            ],
        ),
    ]
    string_forms = ("'${v}'", '"${v}"', "'''${v}'''", '"""${v}"""')
    refused_in_names = '!"$()*,./;?@[\\]^`{}~'
    odd_table = "Big Order-订单"
    odd_column = "From 100%"
    tricky_queries = {
        "select '''a;'b''c\n''' as v": "a;'b''c\n",
        'select """a;"b""" as v': 'a;"b',
        r"select r'\d;' as v": r"\d;",
        r"select 'a\';' as v": "a';",
        "# it's;\nselect if(true, '#;', 'b') as v": "#;",
    }
    slow_query = "select count(*) from endless"
    wrong_login = {"token": WRONG_SECRET}

    def start(self, request, folder, cleanup):
        self._server = request.getfixturevalue("bigquery_server")
        return self._server.new_settings()

    def running_tags(self):
        return [
            job.resource["configuration"]["labels"]["dawnline_instance"] for job in self._server.running()
        ]

    def tag_for(self, instance):
        return instance.lower().translate(str.maketrans("@:+.", "____"))

    def unreachable(self):
        return {"endpoint": f"http://{HOST}:{free_port()}"}


ENTRY = BigQueryEntry
