"""Tables with so many columns that those of one type share the SQL of their conversion."""

import pytest

# A type, a value, the same value as a CSV may spell it, and another value.
TYPES = [
    ("integer", "7", "+07", "8"),
    ("decimal(12, 2)", "1.50", "1.5", "1.501"),
    ("double", "0.25", "2.5e-1", "0.26"),
    ("date", "2026-03-01", "2026/3/1", "2026-03-02"),
    ("timestamp", "2026-03-01 09:30:00", "2026-03-01T09:30", "2026-03-01 09:30:00.000001"),
    ("boolean", "true", "Y", "no"),
    ("varchar", "a", "a", "A"),
]
COLUMNS = TYPES * 2
NAMES = [f"it's {n}" for n in range(len(COLUMNS))]
SPELT = [column[2] for column in COLUMNS]


def table(places, place, keys):
    """The row with the key 0 holds only NULL."""
    columns = ", ".join(f'"{name}" {column[0]}' for name, column in zip(NAMES, COLUMNS, strict=True))
    rows = [[key, *(column[1] if key else None for column in COLUMNS)] for key in keys]
    return places.table(place, f"id integer, {columns}", rows)


def csv(places, rows):
    return places.file("".join(",".join(map(str, row)) + "\n" for row in [["id", *NAMES], *rows]))


def row_with(key, position, cell):
    return [key, *SPELT[:position], cell, *SPELT[position + 1 :]]


def changed_rows():
    """Rows 0 and 1 are equal to the table's. Each later row differs in one column."""
    changed = [row_with(n + 10, n, column[3]) for n, column in enumerate(COLUMNS)]
    return [[0, *[""] * len(COLUMNS)], [1, *SPELT], *changed]


@pytest.mark.parametrize("place", ["parquet", "duckdb"])
def test_each_difference_is_found_in_its_own_column(compare, places, place):
    rows = changed_rows()
    report = compare(csv(places, rows), table(places, place, [row[0] for row in rows]), rows={"key": "id"})
    assert (report.rows.equal, report.rows.by_column) == (2, dict.fromkeys(NAMES, 1))
    assert [row.changed for row in compare.differences] == [(name,) for name in NAMES]
    assert [list(row.source) for row in compare.differences] == [row[1:] for row in rows[2:]]
    assert {row.target for row in compare.differences} == {tuple(column[1] for column in COLUMNS)}


@pytest.mark.slow
def test_whole_rows_and_duplicate_keys_are_matched_by_their_values(compare, places):
    source = csv(places, [[1, *SPELT], [1, *SPELT], row_with(1, 9, "0.26")])
    target = table(places, "parquet", [1, 1, 2])
    assert compare.counts(source, target) == (1, 1, 0, 2)
    assert compare.counts(source, target, key=None) == (1, 1, 0, 2)


@pytest.mark.parametrize("rule", [{"key": "id"}, {}])
def test_an_error_names_the_column_of_the_bad_value(compare, places, rule):
    report = compare(table(places, "parquet", [1]), csv(places, [row_with(1, 10, "soon")]), rows=rule)
    assert "the target's column it's 10 holds 'soon', which is not a date" in report.error


def test_a_bad_value_is_not_read_in_a_row_that_only_one_side_has(compare, places):
    source = csv(places, [[1, *SPELT], row_with(2, 10, "soon")])
    assert compare.counts(source, table(places, "parquet", [1])) == (1, 0, 0, 1)


def test_a_leniency_applies_only_to_its_own_column(compare, places):
    source = csv(places, [row_with(1, 1, "1.501"), row_with(2, 8, "1.501")])
    rule = {"key": "id", "columns": {NAMES[8]: {"precision": 2}}}
    assert compare(source, table(places, "parquet", [1, 2]), rows=rule).rows.by_column == {NAMES[1]: 1}


@pytest.mark.slow
def test_each_metric_reads_its_own_column(compare, places):
    names = [f"n{n}" for n in range(25)]
    source = places.file(f"{','.join(names)}\n" + f"{','.join(map(str, range(25)))}\n" * 2)
    target = places.table("parquet", ", ".join(f"{name} integer" for name in names), [list(range(25))])
    report = compare(source, target, metrics=[{"of": "sum"}])
    found = [(each.name, each.source, each.target) for each in report.metrics]
    assert found == [(f"sum(n{n})", str(2 * n), str(n)) for n in range(25)]
