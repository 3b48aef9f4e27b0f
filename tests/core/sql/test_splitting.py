import random

import pytest

from dawnline.core.sql.dialects import find_dialect
from dawnline.core.sql.parameters import UnescapableValueError, fill_sql
from dawnline.core.sql.splitting import Statement, split

BOTH = [
    "select 'a;b', 'it''s; here', '--', '/*', '\\'",
    'select 1 as "a;""b"',
    "select /* it's; */ 1",
    "select -- it's;\n 1",
    "select case when 1 then 'begin' end",
    "select '${name}', ${number}, $${a}",
    "select '上海；'",
    "begin",
]
PARTICULAR = {
    "duckdb": [
        "select $$a;'$$, $x$ $$; $x$, $1",
        "select $$${name};$$",
        "select E'a\\';b''\\';'",
        "select /* a /* b; */ c; */ [1, ']', ';']",
        "select date'\\'",
        "create trigger g after insert on t for each statement insert into u values (1)",
    ],
    "sqlite": [
        "select 1 as [a;'b], 2 as `c;d`",
        "select /* a /* b; */ 1",
        "create temp trigger g after insert on t begin\n update t set a = case when 1 then 2 end;"
        " delete from u; end",
    ],
}
BETWEEN = [";", ";\n", " ;;\r\n", "; -- don't; stop\n", "; /* ; ' */\n\n", " -- end\n;"]


@pytest.mark.parametrize("kind", PARTICULAR)
def test_any_script_splits_into_the_statements_that_it_was_made_of(kind):
    chance = random.Random(7)
    for _ in range(300):
        script, expected = chance.choice(["", *BETWEEN]), []
        for text in chance.choices(BOTH + PARTICULAR[kind], k=chance.randint(0, 5)):
            script += chance.choice(BETWEEN) if expected else ""
            expected.append((script.count("\n") + 1, text))
            script += text
        script += chance.choice(["", *BETWEEN])
        assert [(found.line, found.text) for found in split(script, find_dialect(kind))] == expected


@pytest.mark.parametrize("kind", PARTICULAR)
@pytest.mark.parametrize("rest", ["select 'a; drop table t", "/* a; drop table t"])
def test_what_is_never_closed_is_neither_split_nor_dropped(kind, rest):
    assert split(f"select 1;\n{rest}", find_dialect(kind))[1:] == [Statement(2, rest, rest)]


def test_the_code_of_a_statement_has_no_comments():
    [statement] = split("select a/* x */b, -- y\n   '--  z'", find_dialect("sqlite"))
    assert statement.code == "select a b, '--  z'"


@pytest.mark.parametrize(
    "setting",
    [
        "set job.name=ann's load",
        'SET disk = 5" wide',
        "set era='90s",
        "set input=/data/*/part",
        "set options=-Xmx1g --verbose",
        "set separator=';'",
        'set odps.options={"a": "b;c"}',
    ],
)
@pytest.mark.parametrize("between", ["; ", ";\n-- it's a note\n"])
def test_a_maxcompute_setting_is_plain_text(setting, between):
    statements = [setting, "insert into t select '', 'a;b' /* c */ from a", setting]
    found = split(between.join(statements), find_dialect("maxcompute"))
    assert [statement.text for statement in found] == statements


def test_a_value_after_a_maxcompute_setting_is_escaped_for_its_own_quotes():
    script = "set job.name=ann's ${name}; select '${name}'"
    assert (
        fill_sql(script, {"name": "o'x"}, find_dialect("maxcompute"))
        == "set job.name=ann's o'x; select 'o\\'x'"
    )


def test_a_value_cannot_end_a_name_in_square_brackets():
    sqlite = find_dialect("sqlite")
    assert fill_sql("select [it's], '${v}'", {"v": "o'x"}, sqlite) == "select [it's], 'o''x'"
    with pytest.raises(UnescapableValueError, match="would end the quoted name"):
        fill_sql("select [${v}]", {"v": "a] from b --"}, sqlite)
