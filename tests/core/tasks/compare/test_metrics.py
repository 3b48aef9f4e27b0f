import pytest

PLACES = ["postgres", "mysql", "duckdb", "sqlite", "parquet", "csv"]


def found(report):
    assert report.error is None
    return {each.name: (each.source, each.target, each.passed) for each in report.metrics}


@pytest.mark.slow
@pytest.mark.parametrize("place", PLACES)
def test_each_aggregate_is_exact_wherever_it_runs(compare, places, place):
    big = 2**63 - 1
    rows = f"(1, {big}, 'a', '2026-03-01'), (2, {big}, 'B', '2026-03-02'), (3, null, null, null)"
    source = places.table(place, "id int, n bigint, s varchar(5), d date", rows)
    target = places.table(
        "duckdb", "ID int, amt hugeint, s text, d timestamp", rows.replace(f"2, {big}", f"2, {big - 1}")
    )
    metrics = [
        {"column": "n", "target": "amt", "of": ["sum", "avg", "min", "max", "count"]},
        {"column": ["s", "d"], "of": ["min", "count"]},
        {"of": "sum"},
    ]
    assert found(compare(source, target, metrics=metrics)) == {
        "sum(n)": (str(2 * big), str(2 * big - 1), False),
        "avg(n)": (str(big), f"{big - 1}.5", False),
        "min(n)": (str(big), str(big - 1), False),
        "max(n)": (str(big), str(big), True),
        "count(n)": ("2", "2", True),
        "min(s)": ("B", "B", True),
        "count(s)": ("2", "2", True),
        "min(d)": ("2026-03-01 00:00:00", "2026-03-01 00:00:00", True),
        "count(d)": ("2", "2", True),
        "sum(id)": ("6", "6", True),
    }


@pytest.mark.slow
@pytest.mark.parametrize(
    ("source", "target", "keys", "passed"),
    [
        ("10.50", "10.40", {"within": "0.1"}, True),
        ("10.50", "10.40", {"within": "0.0999"}, False),
        ("-200", "-198", {"within": "1%"}, True),
        ("198", "200", {"within": "1 %"}, False),
        ("0", "0", {"within": "1%"}, True),
        ("0", "0.01", {"within": "100%"}, False),
        ("null", "null", {}, True),
        ("null", "0", {"within": "5"}, False),
        ("null", "0", {"ignore": "null_vs_zero"}, True),
        ("1.04", "0.96", {"precision": 1}, True),
    ],
)
def test_a_difference_up_to_the_threshold_passes(compare, places, source, target, keys, passed):
    sides = [places.table("duckdb", "v decimal(9,2)", f"({value})") for value in (source, target)]
    assert compare(*sides, metrics=[{"column": "v", "of": "sum", **keys}]).passed == passed


@pytest.mark.slow
def test_the_order_of_a_sum_of_floats_is_no_difference_but_a_cent_is(compare, places):
    rows = [(n / 10 + 1e6 * (n % 3),) for n in range(500)]
    source = places.table("postgres", "v float8", rows)
    for other, passed in ((rows[::-1], True), ([*rows[1:], (0.01,)], False)):
        report = compare(source, places.table("sqlite", "v real", other), metrics=[{"of": ["sum", "avg"]}])
        assert [each.passed for each in report.metrics] == [passed] * 2


def test_nulls_may_count_as_zeros(compare, places):
    sides = [places.table("sqlite", "v int", rows) for rows in ("(4), (null)", "(4), (0)")]
    metric = {"of": ["avg", "min", "count"]}
    assert not any(each.passed for each in compare(*sides, metrics=[metric]).metrics)
    assert compare(*sides, metrics=[{**metric, "ignore": "null_vs_zero"}]).passed


@pytest.mark.slow
@pytest.mark.parametrize("place", PLACES)
def test_custom_sql_gives_one_value_from_each_side(compare, places, place):
    source = places.table(place, "v decimal(9,2), who varchar(9)", "(1.25, 'it''s'), (2.25, 'x')")
    target = places.table("duckdb", "v decimal(9,1), who text", "(3.5, 'x')")
    compare.node = {"params": {"who": "it's"}}

    def ask(sql, other="select sum(v) from {}"):
        texts = {
            "source_sql": sql.replace("{}", source.get("table", "data")),
            "target_sql": other.format(target["table"]),
        }
        return compare(source, target, metrics=[{"name": "total", **texts}])

    assert ask("select sum(v) from {}; -- all").passed
    assert ask("select sum(v) from {} where who = '${who}'").metrics[0].difference == "2.25"
    assert ask("select max(who) from {}", "select who from {}").passed
    assert not ask("select max(v) from {} where v < 0").passed
    for sql, cause in [
        ("select v from {}", "several rows"),
        ("select v from {} where v < 0", "no row"),
        ("select 1, 2", "2 columns"),
        ("select nope from {}", "nope"),
    ]:
        report = ask(sql)
        assert (report.passed, report.error[:18], cause in report.error) == (
            False,
            "total: the source:",
            True,
        )
    assert ask("delete from {}").error
    assert compare(source, target, row_count={}).source_rows == 2


@pytest.mark.slow
@pytest.mark.parametrize("place", ["duckdb", "postgres"])
def test_the_greatest_single_float_is_widened_against_a_double(compare, places, place):
    single = places.table(place, "v real", "(0.1)")
    for value, passed in (("0.1::real", True), ("0.1", False)):
        double = places.table("duckdb", "v double", f"({value})")
        assert compare(single, double, metrics=[{"of": "max"}]).passed is passed


@pytest.mark.slow
def test_the_greatest_of_numbers_among_other_text_comes_with_a_warning(compare, places):
    sides = places.file("v\n9\n10\nn/a\n"), places.file("v\n9\n100\nn/a\n")
    assert "9 follows 10" in compare(*sides, metrics=[{"column": "v", "of": "max"}]).warnings[0]
    assert not compare(
        *[{**side, "null_as": "n/a"} for side in sides], metrics=[{"column": "v", "of": "max"}]
    ).passed
