"""Quoting, splitting, errors and results. Many values share a statement, because some systems are slow."""

import random

from dawnline.core.common.outside_data import mark_data
from dawnline.core.sql.parameters import fill_sql
from dawnline.core.sql.splitting import split
from tests.core.connectors.contract.system import ALL_DAYS, ODD_TEXT

PIECES = [
    *"'\"`\\;#%?_$:@{}\n\r\t é海😀",
    *("--", "/*", "*/", "//", "$$", "'''", "%s", "%(a)s", "${v}", "${env:HOME}", "${system:user.name}"),
    *("\\n", "\\u0041", "\\x41", "\\%", "{a:String}", "&a"),
]
NAMES = ["a b", "a'b", 'a"b', "a`b", "a\\b", "a\\", "a;b", "100%s", "a?", "a--b", "${x}", "订单", "select"]


def only_statement(system, text, values):
    """Split and fill in as a task does. The filled text must still be one statement."""
    (statement,) = split(text, system.dialect)
    filled = fill_sql(statement.text, values, system.dialect)
    assert len(split(filled, system.dialect)) == 1
    return filled


def test_any_value_comes_back_as_it_was(system):
    chance = random.Random(3)
    texts = [*PIECES, *("".join(chance.choices(PIECES, k=chance.randint(0, 6))) for _ in range(60))]
    values = {f"v{number}": text for number, text in enumerate(texts)}
    for form in system.entry.string_forms:
        columns = ", ".join(f"{form.replace('${v}', f'${{{name}}}')} as {name}" for name in values)
        assert system.run(only_statement(system, f"select {columns}", values)) == [texts], form


def test_any_name_comes_back_as_it_was(system):
    names = [name for name in NAMES if not set(name) & set(system.entry.refused_in_names)]
    values = {f"n{number}": name for number, name in enumerate(names)}
    quote = system.dialect.name_quote
    from_parameters = ", ".join(f"1 as {quote}${{{name}}}{quote}" for name in values)
    from_dawnline = ", ".join(f"1 as {system.dialect.quote_name(name)}" for name in names)
    with system.session() as session:
        for query in (only_statement(system, f"select {from_parameters}", values), f"select {from_dawnline}"):
            assert list(session.run(query, keep=1).columns) == names


def test_a_script_splits_where_the_system_expects(system):
    queries = {
        "select 'a;b' as v": "a;b",
        "-- it's; ${none}\nselect '--;' /* it's; ${none} */ as v -- \"; \n": "--;",
        "select '/*;' as v": "/*;",
        "--@extra_input=it's;\nselect '%s ? %' as v where 7 % 4 = 3": "%s ? %",
        **system.entry.tricky_queries,
    }
    statements = split(";\n".join(queries) + ";;\n-- the end; really\n", system.dialect)
    with system.session() as session:
        results = [session.run(fill_sql(each.text, {}, system.dialect), keep=1) for each in statements]
    assert [str(result.rows[0][0]) for result in results] == list(queries.values())


def test_the_first_error_ends_the_task_and_names_its_statement(system, tmp_path):
    end = system.run_task(tmp_path, "select 'first' as a;\n\nselect a from nowhere;\nselect 'never' as a")
    before, _, error = end.log.partition("error: load.sql:3: ")
    assert (end.code, "first" in before, "nowhere" in error.lower()) == (1, True, True), end.log
    assert "never" not in end.log
    assert not list(tmp_path.rglob("*.server")), "the task would be lost, and not failed"


def test_a_syntax_error_names_its_line(system, tmp_path):
    end = system.run_task(tmp_path, "-- totals\n\nselect 1 as a,\n  2 as b,\n  3 3 3 as c,\n  4 as d")
    assert (end.code, "error: load.sql:" in end.log) == (1, True), end.log
    assert end.log.endswith("line 5: 3 3 3 as c,\n"), end.log


def test_the_last_query_gives_the_results_and_outside_data_stays_text(system, tmp_path):
    data = mark_data(ODD_TEXT)
    values = {"n": mark_data("-2"), "text": data, "filter": f"note = '{data}'"}
    script = f"""select 1 as earlier;
        select id, note, amount, sold, id < 5 as small, 1-${{n}} as three, '${{text}}' as echo
        from {system.orders} where {ALL_DAYS} and (${{filter}} or id = 4) order by id"""
    end = system.run_task(tmp_path, script, result=True, values=values)
    assert end.code == 0, end.log
    assert "\ufdd0" not in end.log  # This character marks outside data.
    assert {name.lower(): texts for name, texts in end.results.items()} == {
        "id": ["4", "5"],
        "note": [ODD_TEXT],
        "amount": ["0.01"],
        "sold": ["2026-03-01"],
        "small": list(system.entry.booleans),
        "three": ["3", "3"],
        "echo": [ODD_TEXT, ODD_TEXT],
    }


def test_a_query_without_rows_gives_empty_results(system, tmp_path):
    end = system.run_task(tmp_path, f"select id from {system.orders} where dt = '0'", result=True)
    assert {name.lower(): texts for name, texts in end.results.items()} == {"id": []}, end.log
