"""What is equal, and what is not, across types and engines."""

import pytest

SERVERS = ["postgres", "mysql"]
PLACES = [*SERVERS, "duckdb", "sqlite", "parquet"]


@pytest.mark.slow
@pytest.mark.parametrize("place", PLACES)
def test_a_null_in_a_composite_key_matches_and_is_counted(compare, places, place):
    source = places.table(
        place, "a int, b int, v int", "(1, null, 5), (null, null, 6), (2, 2, 7), (3, null, 1)"
    )
    target = places.table(place, "a int, b int, v int", "(1, null, 5), (null, null, 9), (2, 2, 7)")
    assert compare.counts(source, target, ["a", "b"]) == (1, 0, 1, 2)
    assert compare(source, target, rows={"key": ["a", "b"]}).rows.null_keys == 3


@pytest.mark.slow
@pytest.mark.parametrize("place", PLACES)
def test_rows_that_share_a_key_pair_off_and_invent_no_change(compare, places, place):
    both = [
        places.table(place, "id int, v text", rows) for rows in ("(1, 'A'), (1, 'B')", "(1, 'B'), (1, 'A')")
    ]
    rows = compare(*both, rows={"key": "id"}).rows
    assert (rows.passed, rows.duplicate_keys, rows.changed, rows.equal) == (True, 1, 0, 2)
    one = places.table(place, "id int, v text", "(1, 'A')")
    twice = places.table(place, "id int, v text", "(1, 'A'), (1, 'A')")
    assert [compare.counts(*two) for two in ((both[0], one), (one, both[0]), (twice, one))] == [
        (1, 0, 0, 1),
        (0, 1, 0, 1),
        (1, 0, 0, 1),
    ]


@pytest.mark.parametrize("place", SERVERS)
def test_keys_that_engines_sort_or_fold_differently_leave_no_phantoms(compare, places, place):
    keys = ["a-b", "ab", "a-a", "A-b", "a b", "a", "a ", "é", "e", "-"]
    rows = [(key, n) for n, key in enumerate(keys)]
    source, same = (places.table(place, "id varchar(9), v int", rows) for _ in range(2))
    target = places.table("duckdb", "id varchar collate nocase, v int", rows)
    for other in (same, target):
        report = compare(source, other, rows={"key": "id"}, shard_key="id")
        assert (report.passed, report.rows.equal, report.rows.duplicate_keys) == (True, 10, 0)


@pytest.mark.parametrize("place", SERVERS)
@pytest.mark.parametrize("other", [None, "duckdb"])
def test_only_a_char_loses_its_padding(compare, places, place, other):
    padded = places.table(place, "id char(5)", "('a')")
    bare, spaced, upper = (
        places.table(other or place, "id varchar(5)", f"('{v}')") for v in ("a", "a ", "A")
    )
    assert compare.counts(padded, bare) == (0, 0, 0, 1)
    for two in ((padded, spaced), (bare, spaced), (padded, upper)):
        assert compare.counts(*two) == (1, 1, 0, 0)


LONG = "1234567890123456789012345678901234"
UUID = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
# A place, a type and a value on each side, and whether they are equal.
CASES = f"""
postgres | float8 | 0.36640625 | duckdb | double | 0.36640625 | yes
mysql | double | 0.36640625 | postgres | float8 | 0.36640625 | yes
mysql | double | 0.30000000000000004 | sqlite | real | 0.3 | no
mysql | double | -1.2345678901234567e-5 | duckdb | double | -1.2345678901234567e-5 | yes
mysql | float | 1.2345678 | postgres | real | 1.2345678 | yes
postgres | text | '{LONG}' | duckdb | text | '{LONG[:-1]}5' | no
mysql | text | '{LONG}' | mysql | text | '{LONG[:-1]}5' | no
csv | text | '{LONG}' | csv | text | '{LONG[:-1]}5' | no
csv | text | '{LONG}' | postgres | numeric | {LONG[:-1]}5 | no
postgres | numeric | {LONG}{LONG}.50 | csv | text | '{LONG}{LONG}.5' | yes
mysql | decimal(60,10) | {LONG}.5 | duckdb | decimal(38,2) | {LONG}.50 | yes
mysql | bigint unsigned | 18446744073709551615 | duckdb | hugeint | 18446744073709551615 | yes
mysql | int(5) zerofill | 7 | duckdb | text | '7' | yes
mysql | bit(8) | 200 | duckdb | int | 200 | yes
duckdb | bigint | 9007199254740993 | sqlite | real | 9007199254740992 | no
duckdb | bigint | 1152921504606846976 | postgres | float8 | 1152921504606846976 | yes
duckdb | decimal(2,2) | 0.1 | sqlite | real | 0.1 | yes
duckdb | decimal(30,20) | 0.10000000000000000001 | sqlite | real | 0.1 | no
duckdb | decimal(38,38) | 0.0000001 | postgres | float8 | 1e-7 | yes
postgres | numeric | 1e30 | duckdb | double | 1e30 | yes
postgres | numeric(5,2) | 'NaN' | duckdb | double | 'NaN' | yes
postgres | float8 | 'NaN' | postgres | float8 | 'NaN' | yes
postgres | float8 | 'NaN' | duckdb | double | null | no
postgres | numeric | '-Infinity' | duckdb | double | '-inf' | yes
postgres | money | 1.5 | duckdb | decimal(5,2) | 1.5 | yes
duckdb | double | '-0.0' | duckdb | int | 0 | yes
duckdb | decimal(5,2) | 1.5 | postgres | text | '1.50' | yes
duckdb | decimal(5,2) | 1.5 | postgres | text | '1.5' | no
duckdb | int | 7 | sqlite | text | '007' | no
duckdb | int | 2 | csv | text | '1.5' | no
duckdb | decimal(5,2) | 1.01 | csv | text | '1.005' | no
duckdb | decimal(9,2) | 1500 | csv | text | '+1.5E3' | yes
duckdb | decimal(9,4) | -0.015 | csv | text | '-.15e-1' | yes
duckdb | float | 0.1 | csv | text | '0.1' | yes
postgres | bool | true | mysql | bool | 1 | yes
postgres | bool | true | sqlite | int | 2 | no
postgres | bool | false | csv | text | 'FALSE' | yes
postgres | timestamptz | '2026-03-01 10:00+08' | duckdb | timestamptz | '2026-02-28 21:00:00-05' | yes
postgres | timestamptz | '2026-03-01 10:00+08' | postgres | timestamptz | '2026-03-01 02:00Z' | yes
postgres | timestamptz | '2026-03-01 10:00+08' | sqlite | text | '2026-03-01T03:00:00+01:00' | yes
postgres | timestamptz | '2026-03-01 10:00+08' | csv | text | '2026-03-01 10:00+07:00' | no
mysql | timestamp(6) | from_unixtime(9.000001) | duckdb | timestamptz | '1970-01-01 00:00:09.000001Z' | yes
mysql | datetime(6) | '2026-03-01 10:00:00.000001' | parquet | timestamp | '2026-03-01 10:00:00' | no
mysql | date | '0000-00-00' | mysql | datetime | '0000-00-00' | yes
mysql | date | '0000-00-00' | duckdb | date | null | no
duckdb | timestamp | '2026-03-01 10:00:00' | csv | text | '2026-03-01 10:00:00+08' | no
parquet | timestamp_ns | '2026-03-01 10:00:00.000000001' | postgres | timestamp | '2026-03-01 10:00' | no
parquet | timestamp_ns | '2026-03-01 10:00:00.5' | postgres | timestamp | '2026-03-01 10:00:00.5' | yes
postgres | date | '2026-03-01' | duckdb | date | '2026-03-01' | yes
postgres | date | '2026-03-01' | duckdb | date | '2026-03-02' | no
postgres | date | '2026-03-01' | csv | text | '2026-03-01 00:00:01' | no
postgres | date | '2026-03-01' | sqlite | date | '2026-03-01' | yes
postgres | date | 'infinity' | duckdb | date | 'infinity' | yes
postgres | timestamp | '-infinity' | duckdb | timestamp | '-infinity' | yes
postgres | time | '10:00:00.5' | mysql | time(1) | '10:00:00.5' | yes
postgres | interval | '-100 hours' | mysql | time | '-100:00:00' | yes
parquet | time | '10:00:00' | sqlite | text | '10:00' | yes
postgres | uuid | '{UUID}' | mysql | text | '{UUID.upper()}' | yes
postgres | bytea | '\\x00ff' | mysql | blob | x'00ff' | yes
sqlite | blob | x'' | mysql | blob | null | no
sqlite | blob | x'00ff' | duckdb | blob | '\\x00\\xFF' | yes
postgres | jsonb | '{{"b": 1, "a": [2]}}' | mysql | json | '{{"a":[2],"b":1}}' | yes
postgres | jsonb | '[0.10000000000000000001]' | duckdb | json | '[0.10000000000000000002]' | no
postgres | int[] | '{{1,2}}' | duckdb | bigint[] | [1, 2] | yes
parquet | decimal(38,2)[] | [{LONG}.5] | duckdb | decimal(38,3)[] | [{LONG}.6] | no
postgres | int | null | postgres | int | 0 | no
mysql | text | '' | sqlite | text | null | no
mysql | text | 'a,"b"\\n😀' | sqlite | text | 'a,"b"' || char(10) || '😀' | yes
mysql | varchar(3) character set latin1 | 'é' | postgres | text | 'é' | yes
mysql | varchar(3) character set gbk | x'A140' | mysql | varchar(3) character set gbk | x'A141' | no
mysql | varchar(3) character set gbk | x'A140' | duckdb | text | '?' | no
mysql | varchar(3) character set gbk | '订单?' | duckdb | text | '订单?' | yes
mysql | varchar(3) character set cp932 | x'EEE0' | duckdb | text | '髙' | yes
mysql | varchar(3) character set cp932 | x'EEE0' | mysql | varchar(3) character set cp932 | x'FBFC' | no
mysql | date | '1980-00-00' | mysql | datetime | '1980-00-00' | yes
mysql | date | '1980-00-00' | mysql | date | '0000-00-00' | no
postgres | date | '300000-01-01' | duckdb | date | 'infinity' | no
postgres | date | '300000-01-01' | duckdb | date | '300000-01-01' | yes
postgres | timestamp | '294100-01-01' | duckdb | timestamp | '294100-01-01' | yes
duckdb | json | '{{"a": {LONG}, "b": 2{LONG}}}' | postgres | json | '{{"b": 2{LONG}, "a": {LONG}}}' | yes
duckdb | json | '{{"a": {LONG}1, "b": {LONG}2}}' | duckdb | json | '{{"b": {LONG}1, "a": {LONG}2}}' | no
duckdb | json | '{{"a":"{LONG}","b":"2{LONG}"}}' | duckdb | json | '{{"b":"2{LONG}","a":"{LONG}"}}' | yes
duckdb | json | '[1e2, 1.0, -0.0, 1e-7, 1e30]' | postgres | jsonb | '[1e2, 1, 0, 1e-7, 1e30]' | yes
duckdb | json | '["1.0"]' | duckdb | json | '["1"]' | no
duckdb | json | '[{LONG}]' | duckdb | json | '["{LONG}"]' | no
postgres | float8[] | '{{1,0.30000000000000004}}' | parquet | double[] | [1, 0.30000000000000004e0] | yes
postgres | float8[] | '{{1e22,NaN,-inf,-0}}' | parquet | double[] | [1e22, 'nan', '-inf', 0] | yes
duckdb | decimal(18,6)[] | [999999999999.999998] | duckdb | json | '[999999999999.999999]' | no
duckdb | decimal(18,6)[] | [999999999999.999998] | duckdb | json | '[999999999999.999998]' | yes
duckdb | map(int, int) | map {{1: 2, 3: 4}} | duckdb | map(int, int) | map {{3: 4, 1: 2}} | yes
mysql | json | '{{"a":{LONG},"b":2{LONG}}}' | mysql | json | '{{"b":2{LONG},"a":{LONG}}}' | yes
postgres | float8[] | '{{0.30000000000000004}}' | parquet | double[] | [0.3] | no
postgres | real[] | '{{0.1,NULL}}' | parquet | float[] | [0.1, null] | yes
postgres | real[] | '{{0.1}}' | parquet | double[] | [0.1::float] | yes
postgres | numeric[] | '{{{{1.50}},{{{LONG}.5}}}}' | parquet | decimal(38,3)[][] | [[1.5], [{LONG}.5]] | yes
postgres | numeric[] | '{{1.504}}' | parquet | decimal(9,2)[] | [1.5] | no
postgres | timestamp[] | '{{2026-03-01 10:00}}' | parquet | timestamp[] | ['2026-03-01 10:00:00'] | yes
postgres | timestamptz[] | '{{2026-03-01 10:00+08}}' | duckdb | timestamptz[] | ['2026-03-01 02:00:00Z'] | yes
postgres | bytea[] | array['\\x00ff'::bytea] | parquet | blob[] | ['\\x00\\xFF'::blob] | yes
postgres | int[] | '{{1,2}}' | csv | text | '[1, 2]' | yes
postgres | int[] | '{{1,2}}' | duckdb | int[][] | [[1, 2]] | no
duckdb | float[] | [0.1] | duckdb | decimal(5,2)[] | [0.1] | yes
duckdb | struct(a int, b text) | (1, 'x') | csv | text | '{{"b": "x", "a": 1}}' | yes
postgres | inet | '10.0.0.1' | duckdb | text | '10.0.0.1' | yes
postgres | inet | '10.0.0.1' | duckdb | text | '10.0.0.1/32' | yes
parquet | blob | '\\xFF\\x00' | csv | text | '\\xff00' | yes
postgres | interval | '1 year' | duckdb | interval | '12 months' | yes
duckdb | enum('a', 'b') | 'b' | mysql | enum('b', 'a') | 'b' | yes
"""


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES.strip().split("\n"))
def test_values_are_compared_as_values(compare, places, case):
    *words, answer = case.split(" | ")
    source, target = (places.table(p, f"id int, v {t}", f"(1, {v})") for p, t, v in (words[:3], words[3:]))
    assert compare.counts(source, target) == ((0, 0, 0, 1) if answer == "yes" else (0, 0, 1, 0))
    assert compare.counts(target, source, "v")[3] == (answer == "yes")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("types", "values", "option", "equal"),
    [
        (("int", "double"), ("null", "0"), {"ignore": "null_vs_zero"}, True),
        (("int", "int"), ("null", "1"), {"ignore": "null_vs_zero"}, False),
        (("text", "text"), ("null", "''"), {"ignore": "null_vs_empty"}, True),
        (("text", "text"), ("null", "' '"), {"ignore": "null_vs_empty"}, False),
        (("decimal(5,2)", "text"), ("1.5", "'1.5000'"), {"ignore": "trailing_zeros"}, True),
        (("int", "text"), ("10", "'1'"), {"ignore": "trailing_zeros"}, False),
        (("text", "text"), ("'1.0'", "'1'"), {"ignore": ["trailing_zeros"]}, True),
        (("decimal(5,3)", "double"), ("2.68", "2.675"), {"precision": 2}, True),
        (("double", "double"), ("1.004", "1.006"), {"ignore": [{"precision": 2}]}, False),
    ],
)
def test_each_leniency_holds_for_a_column_or_for_all(compare, places, types, values, option, equal):
    sides = [
        places.table("duckdb", f"id int, v {t}", f"(1, {v})") for t, v in zip(types, values, strict=True)
    ]
    assert compare.counts(*sides) == (0, 0, 1, 0)
    assert compare.counts(*sides, **option)[3] == compare.counts(*sides, columns={"V": option})[3] == equal


def test_a_precision_for_all_leaves_text_alone(compare, places):
    sides = [places.table("duckdb", "id int, version text", f"(1, '{v}')") for v in ("1.231", "1.232")]
    assert compare.counts(*sides, precision=2) == (0, 0, 1, 0)


def test_a_sqlite_column_may_mix_numbers_and_text(compare, places):
    source = places.table("sqlite", "id int, v numeric", "(1, 1.5), (2, 9007199254740993), (3, 'n/a')")
    target = places.table("duckdb", "id int, v decimal(20,2)", "(1, 1.5), (2, 9007199254740993), (3, null)")
    assert compare.counts(source, target) == (0, 0, 1, 2)
    assert compare.differences[0].source == ("n/a",)


@pytest.mark.slow
def test_a_timestamp_with_no_zone_is_read_in_the_nodes(compare, places):
    compare.node = {"timezone": "Asia/Shanghai"}
    source = places.table("duckdb", "id int, v timestamp", "(1, '2026-03-01 10:00:00')")
    report = compare(
        source, places.table("postgres", "id int, v timestamptz", "(1, '2026-03-01 02:00Z')"), rows={}
    )
    assert (report.passed, "Asia/Shanghai" in report.warnings[0]) == (True, True)


@pytest.mark.parametrize(
    ("text", "type", "value"),
    [
        ("10:00:00 PM", "time", "10:00"),
        ("10:00:00+02", "time", "10:00"),
        ("10:00:00.0000000001", "time", "10:00"),
        ("", "boolean", None),
    ],
)
def test_no_part_of_a_text_is_overlooked(compare, places, text, type, value):
    sides = [places.table("duckdb", f"id int, v {t}", [(1, v)]) for t, v in (("text", text), (type, value))]
    assert f"holds '{text}'" in compare(*sides, rows={"key": "id"}).error


@pytest.mark.slow
def test_an_empty_text_is_a_null_date_only_if_that_is_asked_for(compare, places):
    sides = [places.table("duckdb", f"id int, v {t}", [(1, v)]) for t, v in (("text", ""), ("date", None))]
    assert "null_vs_empty" in compare(*sides, rows={"key": "id"}).error
    assert compare.counts(*sides, ignore="null_vs_empty") == (0, 0, 0, 1)


def test_long_integers_in_json_keep_their_digits_and_may_change_places(compare, places):
    big, text = 2**62, '{{"{}": {}, "{}": {}}}'.format
    source = [(n, text("a", big, "b", big + 1)) for n in (1, 2)]
    target = [(1, text("b", big + 1, "a", big)), (2, text("a", big, "b", big + 2))]
    sides = [places.table("duckdb", "id int, v json", rows) for rows in (source, target)]
    assert compare.counts(*sides) == (0, 0, 1, 1)
