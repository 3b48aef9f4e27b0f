"""Sums are accurate, `within` means what it says, and a value that hides the data does not pass."""

import random
from decimal import Decimal

import pytest

PLACES = ["postgres", "mysql", "duckdb", "sqlite", "parquet", "csv"]
NINES = "9" * 38


def metric(compare, source, target, of="sum", **keys):
    report = compare(source, target, metrics=[{"column": "v", "of": of, **keys}])
    assert report.error is None
    return report.metrics[0]


def doubles(places, place, *values):
    return places.table(place, "v double precision", [(value,) for value in values])


def custom(compare, places, source, target, **keys):
    side = places.table("duckdb", "v int", "(1)")
    queries = {"source_sql": f"select {source}", "target_sql": f"select {target}"}
    return compare(side, side, metrics=[{"name": "n", **queries, **keys}])


@pytest.mark.slow
@pytest.mark.parametrize("keys", [{"within": "0.01"}, {}])
def test_one_changed_value_among_ten_million_doubles_fails(compare, places, keys):
    for name, first in (("a", 1000.25), ("b", 1020.25)):
        rows = f"select if(range = 0, {first}, 1000.25)::double as v from range(10000000)"
        places.rows("duckdb", f"create view {name} as {rows}")
    found = metric(compare, *({"connection": "duckdb", "table": name} for name in "ab"), **keys)
    assert (found.passed, Decimal(found.difference)) == (False, 20)


@pytest.mark.slow
@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("large", [1e16, 1e300, 1.7e308])
def test_large_values_hide_no_small_ones(compare, places, place, large):
    source = doubles(places, place, large, 1.0, -large)
    same, other = (doubles(places, "duckdb", large, -large, value) for value in (1.0, 2.0))
    for keys in ({}, {"within": "0.01"}):
        assert metric(compare, source, same, **keys).passed
        found = metric(compare, source, other, **keys)
        assert (found.passed, Decimal(found.source), Decimal(found.difference)) == (False, 1, 1)


@pytest.mark.slow
@pytest.mark.parametrize("place", PLACES)
def test_the_order_of_the_rows_does_not_change_a_sum(compare, places, place):
    chance = random.Random(3)
    values = [chance.uniform(-1, 1) * 10.0 ** chance.randint(-9, 15) for _ in range(300)]
    source, target = doubles(places, place, *values), doubles(places, "duckdb", *sorted(values))
    for keys in ({}, {"within": "0"}, {"within": "1e-12"}):
        assert metric(compare, source, target, **keys).passed


@pytest.mark.slow
@pytest.mark.parametrize("type", ["float", "double"])
def test_floats_add_up_like_the_decimals_that_they_stand_for(compare, places, type):
    rows = "select if(range = 0, {}, 1000.1) from range(20000)".format
    floats = places.table("duckdb", f"v {type}", rows("1000.1"))
    same, other = (places.table("duckdb", "v decimal(9,2)", rows(first)) for first in ("1000.1", "1000.11"))
    assert [metric(compare, floats, each).passed for each in (same, other)] == [True, False]
    assert metric(compare, floats, other, within="0.01").passed
    assert not metric(compare, floats, other, within="0.0099999999").passed


@pytest.mark.parametrize(("within", "passed"), [("0.01", False), ("0", False), ("exact", False), ("1", True)])
def test_custom_sql_gets_no_allowance_beyond_its_within(compare, places, within, passed):
    report = custom(compare, places, "10000000000.5::double", "10000000001.25::double", within=within)
    assert report.passed is passed


@pytest.mark.slow
def test_custom_sql_without_within_says_when_it_allows_for_rounding(compare, places):
    report = custom(compare, places, "0.1::double + 0.2::double", "0.3::double")
    assert (report.passed, "rounding" in report.warnings[-1]) == (True, True)
    assert not custom(compare, places, "10000000000::double", "10000000001::double").passed


@pytest.mark.slow
@pytest.mark.parametrize("place", ["postgres", "duckdb", "csv"])
@pytest.mark.parametrize("of", ["sum", "avg", "max"])
def test_nan_hides_the_other_values_and_so_does_not_pass(compare, places, place, of):
    source, target = (doubles(places, place, float("nan"), value) for value in (100, 9000))
    report = compare(source, target, metrics=[{"column": "v", "of": of}])
    assert (report.passed, report.error, "NaN" in report.warnings[-1]) == (False, None, True)


@pytest.mark.slow
@pytest.mark.parametrize("place", ["postgres", "mysql", "duckdb", "sqlite"])
def test_two_sums_that_overflow_do_not_pass(compare, places, place):
    source, target = (doubles(places, place, 1.7e308, value) for value in (1e308, 1.5e308))
    assert not metric(compare, source, target).passed


@pytest.mark.slow
def test_infinity_may_be_the_greatest_value_but_not_a_sum(compare, places):
    source, target = (doubles(places, "duckdb", float("inf"), value) for value in (1, 2))
    assert [metric(compare, source, target, of).passed for of in ("max", "sum")] == [True, False]
    for value in ("'inf'::double", "'nan'::double"):
        assert not custom(compare, places, value, value).passed


@pytest.mark.slow
@pytest.mark.parametrize(
    ("place", "type", "value"),
    [
        *((place, "decimal(38,0)", NINES) for place in PLACES if place != "sqlite"),
        ("mysql", "decimal(65,0)", "9" * 65),
        ("duckdb", "hugeint", str(2**127 - 1)),
        ("duckdb", "uhugeint", str(2**128 - 1)),
        ("duckdb", "bignum", "9" * 70),
    ],
)
def test_a_sum_may_be_larger_than_its_type(compare, places, place, type, value):
    source = places.table(place, f"v {type}", f"('{value}'), ('{value}')")
    target = places.table(place, f"v {type}", f"('{value}'), ('{int(value) - 1}')")
    assert metric(compare, source, source).passed
    found = metric(compare, source, target)
    assert (found.passed, Decimal(found.source), found.difference) == (False, 2 * int(value), "1")


@pytest.mark.slow
@pytest.mark.parametrize("other", ["csv", "sqlite"])
def test_numbers_in_text_compare_as_numbers(compare, places, other):
    source = places.file("v\n9\n10\n") if other == "csv" else places.table(other, "v text", "(9), (10)")
    target = places.file("v\n9\n5000\n") if other == "csv" else places.table(other, "v int", "(9), (5000)")
    found = metric(compare, source, target, "max")
    assert (found.passed, found.source, found.target) == (False, "10", "5000")
    assert metric(compare, source, target, "min").passed


def test_custom_sql_on_two_csvs_aggregates_numbers_as_numbers(compare, places):
    sides = places.file("v,dt\n9,20260301\n10,20260301\n"), places.file("v,dt\n9,20260301\n5000,20260301\n")
    query = "select max(v) from data where dt like '2026%'"
    found = compare(*sides, metrics=[{"source_sql": query, "target_sql": query}]).metrics[0]
    assert (found.passed, found.source, found.target) == (False, "10", "5000")


def test_numbers_of_any_size_in_a_csv_have_a_greatest(compare, places):
    sides = [places.file(f"v\n1e-30\n9\n{'1' * 40}{last}\n") for last in "12"]
    assert metric(compare, *sides, "max").difference == "1"
