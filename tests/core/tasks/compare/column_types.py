"""Sample values for every column type of each database.

The values of one type all differ from each other. They are chosen to be close together, or at the limits
of the type, because a careless conversion loses such differences first.
"""

import math
import random

TEXTS = ["", " ", "a", "A", "a ", "é", "e\u0301", "订单", 'a,"b"', "x\ny", "x\r\ny", "\\", "NULL", "007"]
JSONS = [
    '{"a": 0.10000000000000000001, "b": 12345678901234567890123}',
    '{"b": 0.10000000000000000001, "a": 12345678901234567890123}',
    '{"a": 0.10000000000000000002, "b": 12345678901234567890123}',
    '{"a": 1}',
    '{"a": "1"}',
    '{"a": null}',
    "{}",
    "null",
    '"null"',
    "[1e-400]",
    "[2e-400]",
]
UUIDS = ["a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a12"]


def doubles(seed):
    """Return random doubles, each followed by the next larger one."""
    chance = random.Random(seed)
    values = [chance.uniform(-1, 1) * 10.0 ** chance.randint(-300, 300) for _ in range(3)]
    return [repr(each) for value in values for each in (value, math.nextafter(value, math.inf))]


def integers(bits, *, signed=True):
    low = -(2 ** (bits - 1)) if signed else 0
    high = low + 2**bits - 1
    return [str(each) for each in (low, low + 1, high - 1, high)]


SINGLES = ["0.1", "1234567", "1234568", "3.4028235e38", "1e-45", "NaN", "Infinity", "-Infinity"]
DOUBLES = [*doubles(1), "0.3", "0.30000000000000004", "5e-324", "1.7976931348623157e308"]

# DuckDB's test_all_types() gives the limits of most types. These are further values, as SQL.
DUCKDB = {
    "FLOAT": [f"'{each}'" for each in SINGLES],
    "DOUBLE": [f"'{each}'" for each in [*DOUBLES, "NaN", "-Infinity"]],
    "VARCHAR": [f"'{each}'" for each in TEXTS],
    "BLOB": ["''", r"'\x00ab'", r"'\x00\xAB'", r"'\x5Cx00'", "' '"],
    "JSON": [f"'{each}'" for each in JSONS],
    "VARIANT": ["1", "'a'", "[1, 2]", "{'a': 0.1::double}", "date '2026-03-01'", "'x y'"],
    "DATE": ["'infinity'", "'-infinity'", "'0044-03-15 (BC)'", "'0044-03-15'", "'300000-01-01'"],
    "TIMESTAMP": ["'infinity'", "'2026-03-01'", "'2026-03-01 00:00:00.000001'", "'12026-03-01'"],
    "TIMESTAMPTZ": ["'-infinity'", "'2026-11-01 01:30:00-04'", "'2026-11-01 01:30:00-05'"],
    "TIMESTAMP_NS": ["'infinity'", "'2026-03-01'", "'2026-03-01 00:00:00.000000001'"],
    "INTERVAL": ["'1 month -1 day'", "'-1 microsecond'", "'178000000 years'", "'100000 hours'"],
    "FLOAT[]": ["[0.1]", "[0.1, null]", "[]", "['NaN']", "[1]"],
    "DECIMAL(38,20)[]": ["[0.10000000000000000001]", "[0.10000000000000000002]"],
    "VARCHAR[]": ["['NULL']", "[null]", "['a,b']", "['a', 'b']", "['']", "[]", "['it''s \\ \"']"],
    "BLOB[]": [r"['\x00'::blob]", r"['\x01'::blob]"],
    "MAP(INTEGER, DOUBLE)": ["map {1: 0.1, 2: 1}", "map {1: 1, 2: 0.1}", "map {}"],
}

# Each value is the text that PostgreSQL reads. Each type is also tested as an array.
POSTGRES = {
    "bool": ["t", "f"],
    "int2": integers(16),
    "int4": integers(32),
    "int8": integers(64),
    "float4": SINGLES,
    "float8": [*DOUBLES, "1", "NaN", "Infinity", "-Infinity"],
    "numeric": ["9" * 60, "9" * 59 + "8", "0.10000000000000000001", "0.1", "NaN", "Infinity", "1e-200"],
    "money": ["1234.50", "1234.51", "-0.01", "92233720368547758.07"],
    "text": TEXTS,
    "varchar": TEXTS,
    "bpchar": ["a  ", "A", " a"],
    "char": ["a", "A", " "],
    "name": ["a", "A", "a "],
    "bytea": [r"\x", r"\x00", r"\x00ab", r"\x006162", r"\x5c783030"],
    "date": [
        *("2026-03-01", "0044-03-15", "0044-03-15 BC", "4714-11-24 BC", "4714-12-01 BC", "294000-01-01"),
        *("300000-01-01", "5874897-12-31", "infinity", "-infinity"),
    ],
    "timestamp": [
        *("2026-03-01", "2026-03-01 00:00:00.000001", "4714-11-24 BC", "4714-12-01 BC", "294000-01-01"),
        *("294276-12-31 23:59:59.999999", "294276-12-31 23:59:59.999998", "infinity", "-infinity"),
    ],
    "timestamptz": [
        *("2026-11-01 01:30-04", "2026-11-01 01:30-05", "0044-03-15 10:00Z BC", "294276-12-31 23:59Z"),
        *("294100-01-01Z", "infinity", "-infinity"),
    ],
    "time": ["00:00", "24:00", "10:00:00.000001"],
    "timetz": ["10:00+02", "10:00+03", "10:00:00.000001+02"],
    "interval": [
        *("1 year 2 mons -3 days 04:05:06", "-1 mon +1 day", "00:00:00.000001", "178000000 years"),
        *("2562047788 hours", "2562047788 hours 0.000001 seconds", "-1 day -00:00:01"),
    ],
    "uuid": UUIDS,
    "json": JSONS,
    "jsonb": JSONS,
    "jsonpath": ["$.a", "$.b"],
    "xml": ['<?xml version="1.0"?><a>1</a>', "<a>2</a>"],
    "inet": ["10.0.0.1", "10.0.0.1/24", "::1", "a::/32", "a::"],
    "cidr": ["10.0.0.1/32", "10.0.0.0/24", "a::/32"],
    "macaddr": ["08:00:2b:01:02:03", "08:00:2b:01:02:04"],
    "macaddr8": ["08:00:2b:01:02:03:04:05", "08:00:2b:01:02:03:04:06"],
    "bit": ["0", "1"],
    "varbit": ["", "0", "00", "01"],
    "point": ["(0.3,1)", "(0.30000000000000004,1)"],
    "line": ["{1,2,3}", "{1,2,4}"],
    "lseg": ["[(0,0),(1,1)]", "[(0,0),(1,2)]"],
    "box": ["(1,1),(0,0)", "(2,2),(1,1)"],
    "path": ["[(0,0),(1,1)]", "((0,0),(1,1))"],
    "polygon": ["((0,0),(1,1),(1,0))", "((0,0),(1,2),(1,0))"],
    "circle": ["<(0,0),1>", "<(1,1),1>"],
    "tsvector": ["a:1", "a:2", ""],
    "tsquery": ["a & b", "a | b"],
    "int4range": ["[1,3)", "[1,3]", "empty"],
    "int8range": ["[1,3)", "(,)"],
    "numrange": ["[1,3)", "[1,3]"],
    "daterange": ["[2026-03-01,)", "[2026-03-01,infinity)"],
    "tsrange": ["[2026-03-01,)", "(2026-03-01,)"],
    "tstzrange": ["[2026-03-01Z,)", "(2026-03-01Z,)"],
    "int4multirange": ["{[1,3)}", "{}"],
    "int8multirange": ["{[1,3)}", "{[1,3),[5,6)}"],
    "nummultirange": ["{[1,3)}", "{[1,3]}"],
    "datemultirange": ["{[2026-03-01,)}", "{}"],
    "tsmultirange": ["{[2026-03-01,)}", "{}"],
    "tstzmultirange": ["{[2026-03-01Z,)}", "{}"],
    "int2vector": ["1 2", "1 3"],
    "oidvector": ["1 2", "1 3"],
    "oid": ["1", "4294967295"],
    "tid": ["(0,1)", "(0,2)"],
    "xid": ["1", "2"],
    "xid8": ["1", "2"],
    "cid": ["1", "2"],
    "pg_lsn": ["0/1", "1/1"],
    "pg_snapshot": ["10:20:", "10:20:15"],
    "txid_snapshot": ["10:20:", "10:20:15"],
    "aclitem": ["=r/etl", "=w/etl"],
    "refcursor": ["a", "b"],
    "regclass": ["pg_class", "pg_type"],
    "regcollation": ['"C"', '"POSIX"'],
    "regconfig": ["english", "simple"],
    "regdictionary": ["english_stem", "simple"],
    "regnamespace": ["public", "pg_catalog"],
    "regoper": ["||/", "|/"],
    "regoperator": ["+(integer,integer)", "-(integer,integer)"],
    "regproc": ["now", "pi"],
    "regprocedure": ["abs(integer)", "abs(bigint)"],
    "regrole": ["etl", "pg_monitor"],
    "regtype": ["integer", "text"],
    # The test creates these.
    "mood": ["sad", "Sad"],
    "price": ["1.50", "1.51"],
    "code": ["a", "b"],
    "pair": ["(1,a)", "(1,)", '(1,"")', "(,)"],
    "citext": ["a", "A"],
    "hstore": ["a=>1", "a=>NULL", 'a=>"NULL"'],
}
POSTGRES_OWN_TYPES = """create type mood as enum ('sad', 'Sad'); create domain price as numeric(9, 2);
    create domain code as char(3); create type pair as (n int, s text);
    create extension citext; create extension hstore"""
# The server accepts no value for these.
POSTGRES_INTERNAL = {
    *("pg_node_tree", "pg_ndistinct", "pg_dependencies", "pg_mcv_list", "gtsvector", "ghstore"),
    *("pg_brin_bloom_summary", "pg_brin_minmax_multi_summary"),
}

_WORDS = ["''", "'a'", "'A'", "'a '", "'订单😀'", "'a,b'", "'NULL '"]
_BYTES = ["x''", "x'00'", "x'0000'", "x'ff'", "x'fe'", "'a'"]
_SHAPES = {
    "point": "(0.3 {})",
    "linestring": "(0 0, 1 {})",
    "polygon": "((0 0, 1 {}, 1 0, 0 0))",
    "multipoint": "(0 0, 1 {})",
    "multilinestring": "((0 0, 1 {}))",
    "multipolygon": "(((0 0, 1 {}, 1 0, 0 0)))",
    "geometrycollection": "(point(1 {}))",
}
# Each value is SQL. MariaDB's catalog lists only the types that plugins add.
MARIADB = {
    **{
        f"{name} {sign}": integers(bits, signed=sign == "signed")
        for name, bits in {"tinyint": 8, "smallint": 16, "mediumint": 24, "int": 32, "bigint": 64}.items()
        for sign in ("signed", "unsigned")
    },
    "int(5) zerofill": ["7", "70"],
    "decimal(38,0)": ["9" * 38, "9" * 37 + "8"],
    "decimal(65,30)": ["9" * 35 + "." + "9" * 30, "9" * 35 + "." + "9" * 29 + "8", "0"],
    "float": ["0.1", "1234567", "1234568", "3.4e38"],
    "float(9,2)": ["0.1", "1234.56", "1234.57"],
    "double": DOUBLES,
    "double(12,2)": ["0.1", "1234567.89"],
    "bit(1)": ["0", "1"],
    "bit(64)": ["0", "65", *integers(64, signed=False)[2:]],
    "date": ["'0000-00-00'", "'1980-00-00'", "'1980-01-00'", "'1980-00-01'", "'2026-02-30'", "'2026-03-02'"],
    "datetime(6)": [
        *("'0000-00-00'", "'0000-00-00 10:00:00'", "'1980-00-00 10:00:00'", "'1980-00-00 10:00:00.000001'"),
        *("'0000-01-01'", "'0001-01-01'", "'9999-12-31 23:59:59.999999'"),
    ],
    "timestamp(6) null": ["'0000-00-00'", "from_unixtime(1)", "from_unixtime(2147483647.999999)"],
    "time(6)": ["'-838:59:59'", "'838:59:59.999999'", "'-00:00:00.000001'", "'00:00:00.000001'"],
    "year": ["0", "1901", "2155"],
    "char(5)": ["''", "'a'", "'A'", "' a'"],
    **dict.fromkeys(("varchar(9)", "tinytext", "text", "mediumtext", "longtext"), _WORDS),
    "binary(2)": ["x'0000'", "x'00ff'", "'ab'"],
    **dict.fromkeys(("varbinary(9)", "tinyblob", "blob", "mediumblob", "longblob"), _BYTES),
    "enum('a', 'b', '1')": ["'a'", "'b'", "'1'"],
    "set('a', 'b')": ["''", "'a'", "'a,b'"],
    "json": [f"'{each}'" for each in JSONS],
    "uuid": [f"'{each}'" for each in UUIDS],
    "inet4": ["'10.0.0.1'", "'10.0.0.2'"],
    "inet6": ["'::1'", "'::ffff:10.0.0.1'"],
    "geometry": ["point(0.3e0, 1)", "point(0.30000000000000004e0, 1)"],
    **{
        name: [f"st_geomfromtext('{name}{shape.format(n)}')" for n in (1, 2)]
        for name, shape in _SHAPES.items()
    },
}

# A SQLite column may hold values of any storage class, whatever its declared type.
SQLITE_CLASSES = {
    "integer": [*integers(64), str(2**53 + 1)],
    "real": [*DOUBLES, "9e999", "-9e999", "9007199254740992.0"],
    "text": [*(f"'{each}'" for each in TEXTS if each != "007"), "'a' || char(0) || 'b'"],
    "blob": ["x'00'", "x'0000'", "x'ff'", "x'fe'"],
}
