"""A CSV's first row is never taken for a header on a guess."""

import pytest

from dawnline.core.common.errors import ProjectError


@pytest.mark.slow
@pytest.mark.parametrize(
    "text",
    [
        "1,a\n2,b\n3,c\n",
        "1,v\n2,b\n3,c\n",
        "alice,paris\nbob,rome\ncarl,oslo\n",
        "1,1\n2,b\n3,c\n",
        "1\n2\n3\n",
        "\\N,2026-03-01\n2,2026-03-01\n3,2026-03-01\n",
    ],
)
@pytest.mark.parametrize("other", ["duckdb", "csv"])
def test_a_file_without_a_header_names_the_option(compare, places, text, other):
    table = places.table(other, "id int, v text", "(2, 'b'), (3, 'c')")
    report = compare(places.file(text), table, row_count={})
    assert (report.passed, "header: false" in (report.error or "")) == (False, True)
    report = compare(places.file(text, header=False), table, row_count={})
    assert (report.passed, report.source_rows) == (False, 3)


@pytest.mark.parametrize("keys", [{"row_count": {}}, {"rows": {}}, {"rows": {"key": "id"}}])
def test_two_files_without_a_header_name_the_option(compare, places, keys):
    assert "header: false" in compare(*[places.file("1,ab\n2,bc\n")] * 2, **keys).error


@pytest.mark.slow
@pytest.mark.parametrize("delimiter", [",", "\t", "\x01"])
def test_without_a_header_the_columns_are_those_of_the_other_side(compare, places, delimiter):
    table = places.table("duckdb", "id int, v text", "(1, 'a'), (2, null), (3, 'c')")
    places.file("", "part-0")
    places.file("\ufeff1,a\r\n2,\\N\n".replace(",", delimiter), "part-1")
    places.file("3,x\n4,d\n".replace(",", delimiter), "part-2")
    files = {"file": "part-*", "format": "csv", "header": False, "null_as": "\\N", "where": "id < 4"}
    assert compare.counts(files, table) == compare.counts(table, files) == (0, 0, 1, 2)


def test_two_files_without_a_header_are_matched_by_position(compare, places):
    sides = [places.file(f"1,a,\n2,{value},\n", header=False) for value in "bc"]
    assert compare(*sides, rows={"key": "column 1"}).rows.by_column == {"column 2": 1}


def test_an_empty_file_without_a_header_has_no_rows(compare, places):
    table = places.table("duckdb", "id int, v text", "(1, 'a')")
    assert compare.counts(table, places.file("", header=False)) == (1, 0, 0, 0)


def test_a_header_is_not_counted_as_a_row(compare, places):
    table = places.table("duckdb", "id int, v text", "(1, 'a'), (2, 'b')")
    assert "header: false" in compare(places.file("ID,v\n1,a\n", header=False), table, row_count={}).error


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("编号,名称\n1,a\n2,b\n", {}),
        ("Orders of March\n\nid,name\n1,a\n2,b\n", {}),
        ("Customer Name,Town\nal,rome\nbo,oslo\n", {}),
        ("name,2025,2026\nal,1,2\nbo,3,4\n", {}),
        ("who,town\nal,rome\nbo,oslo\n", {"header": True}),
        ("2025,2026\n1,2\n3,4\n", {"header_line": 1}),
    ],
)
def test_a_header_need_not_have_the_other_sides_names(compare, places, text, options):
    table = places.table("duckdb", "id int, name text", "(1, 'a'), (2, 'b')")
    assert compare(places.file(text, **options), table, row_count={}).passed


def test_a_file_without_a_header_has_no_header_line(compare, places):
    side = places.file("1\n", header=False, header_line=2)
    with pytest.raises(ProjectError, match="'header_line' cannot be used with 'header: false'"):
        compare(side, side, row_count={})


def test_a_word_above_numbers_that_names_no_column_gets_a_warning(compare, places):
    table = places.table("duckdb", "id int, v text", "(2, 'b'), (3, 'c')")
    [warning] = compare(places.file("A17,x\n2,5\n3,7\n"), table, row_count={}).warnings
    assert "may be a row and not a header" in warning
