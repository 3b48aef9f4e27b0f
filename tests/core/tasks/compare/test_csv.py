import pytest

CLEAN = 'id,name,amount,day\n007,"Li, 明",1.50,2026-03-01\n7,,2,\n08,"say ""hi""",-3.25,2026-03-02\n'
SEMICOLONS = CLEAN.replace(",", ";").replace("Li;", "Li,")
ROWS = (
    """('007', 'Li, 明', 1.5, '2026-03-01'), ('7', null, 2, null), ('08', 'say "hi"', -3.25, '2026-03-02')"""
)


@pytest.fixture
def table(places):
    return places.table("duckdb", "id text, name text, amount decimal(9,2), day date", ROWS)


@pytest.mark.slow
@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        SEMICOLONS,
        SEMICOLONS.replace(";", "\t"),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\r\n", 2),
        CLEAN.replace("2,\n", "2,\r\n"),
        CLEAN.replace("\n", "\n  \n") + " \t",
        CLEAN.rstrip(),
        "\n" + CLEAN.replace("\n", "\n\n") + ",,,\n",
        "Orders, March\n\n" + CLEAN,
        "Orders\n" + CLEAN.replace("\n", "\r\n"),
        '"Orders\nof March"\r\n' + CLEAN.replace("\n", "\r\n"),
        '\ufeff"Orders";;;\r\n;;;\r\n' + SEMICOLONS.replace("\n", "\r\n"),
        "sep=;\n" + SEMICOLONS,
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("id,name,amount", " ID , Name,AMOUNT "),
        '"id","name","amount","day"\n"007","Li, 明","1.50","2026-03-01"\n"7","","2",""\n'
        '"08","say ""hi""","-3.25","2026-03-02"\n',
    ],
)
def test_a_file_as_people_save_it_reads_as_a_clean_one(compare, places, table, text):
    saved = places.file(text)
    assert compare.counts(saved, table) == compare.counts(places.file(CLEAN), saved) == (0, 0, 0, 3)
    assert compare(saved, table, row_count={}, metrics=[{"of": "sum"}]).passed


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "encoding", "cause", "option"),
    [
        (SEMICOLONS.replace(".", ","), "utf-8", "holds '1,50', which is not a number", {"decimal": ","}),
        (CLEAN.replace("2026-03-01", "01/03/26"), "utf-8", "holds '01/03/26'", {"date_format": "%d/%m/%y"}),
        (CLEAN.replace("2,\n", "2,NULL\n"), "utf-8", "holds 'NULL'", {"null_as": "NULL"}),
        (CLEAN, "gbk", "is not UTF-8", {"encoding": "gbk"}),
        (CLEAN, "utf-16", "is not UTF-8", {"encoding": "utf-16"}),
    ],
)
def test_what_is_ambiguous_names_the_option_that_settles_it(
    compare, places, table, text, encoding, cause, option
):
    saved = places.file(text, encoding=encoding)
    error = compare(saved, table, rows={"key": "id"}).error
    assert (cause in error, next(iter(option)) in error) == (True, True), error
    assert compare.counts({**saved, **option}, table) == (0, 0, 0, 3)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN + "9,a,1,2026-03-01,extra\n", "line 5: it has more cells"),
        (CLEAN + "9,a\n", "line 5: it has fewer cells"),
        (CLEAN + '9,"a,1,\n', "line 5: a quote is not closed"),
        ("", "is empty"),
        ("id,id\n1,2\n", "the name 'id' twice"),
    ],
)
def test_no_row_is_skipped(compare, places, table, text, cause):
    assert cause in compare(places.file(text), table, rows={"key": "id"}).error


@pytest.mark.slow
def test_line_ends_and_spaces_in_quotes_survive_in_an_untidy_file(compare, places):
    saved = places.file('id,v\r\n1,5" disk\n \n2,"a""\r\n \nb"\n3,c\r\n')
    table = places.table("duckdb", "id int, v text", [(1, '5" disk'), (2, 'a"\r\n \nb'), (3, "c")])
    assert compare.counts(saved, table) == (0, 0, 0, 3)


@pytest.mark.slow
def test_a_pattern_reads_several_files_and_a_plain_name_only_itself(compare, places):
    places.file("id,v\n1,a\n", "part1.csv")
    places.file("v;id\nb;2\n", "part2.csv")
    assert compare.counts({"file": "part*.csv"}, places.file("id,v\n1,a\n2,b\n")) == (0, 0, 0, 2)
    assert compare(*[places.file("id\n1\n2\n3\n", "part[1].csv")] * 2, row_count={}).source_rows == 3


def test_rows_are_never_passed_over_as_titles_on_a_guess(compare, places):
    sides = [places.file(f"name\n{first}\nLi, M\nWu, N\n") for first in ("Al", "Bo")]
    assert "taken to be line 3; say where it is with header_line" in compare(*sides, rows={}).error


@pytest.mark.slow
@pytest.mark.parametrize(
    ("columns", "rows"), [("v text", "('a'), (null)"), ("n int, v text", "(1, 'a'), (null, '')")]
)
def test_a_blank_row_is_data_only_if_the_table_has_one(compare, places, columns, rows):
    table, exported = (places.table(place, columns, rows) for place in ("duckdb", "csv"))
    assert compare.counts(table, exported, None) == (0, 0, 0, 2)
    without = places.table("duckdb", columns, rows.replace("null", "7"))
    report = compare(without, exported, row_count={})
    assert (report.passed, report.warnings) == (False, ["the target: left out 1 blank row"])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("type", "value", "text"),
    [("double", "inf", "1e400"), ("double", "0", "1e-400"), ("float", "inf", "1e39")],
)
def test_a_number_out_of_range_is_not_read_as_zero_or_infinity(compare, places, type, value, text):
    table = places.table("duckdb", f"v {type}", f"('{value}'), (0)")
    assert text in compare(table, places.file(f"v\n{text}\n0e5\n"), rows={}).error
    assert compare(table, places.file(f"v\n{value}\n0e5\n"), rows={}).passed


def test_no_name_in_a_header_hides_another_column(compare, places):
    sides = [places.file(f"id,v,dawnline_1,cell 2 \n1,{value},b,b\n") for value in "az"]
    assert compare.counts(*sides) == (0, 0, 1, 0)


def test_a_bad_byte_far_into_a_file_is_reported_with_its_line(compare, places):
    saved = places.file("id,v\n" + "1,a\n" * 5000 + "2,é\n", encoding="latin-1")
    assert "line 5002: this is not UTF-8" in compare(saved, saved, row_count={}).error
