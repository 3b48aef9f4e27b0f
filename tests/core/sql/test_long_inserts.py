"""A long insert is shortened before it is parsed, and scanned in runs. Neither may change an answer."""

import random
import sys

import pytest

from dawnline.core.sql import lexer
from dawnline.core.sql.dialects import dialect_names, find_dialect
from dawnline.core.sql.lineage import repeated_rows
from dawnline.core.sql.lineage.namespace import Namespace
from dawnline.core.sql.lineage.repeated_rows import without_repeated_rows
from dawnline.core.sql.lineage.result import UnreadableSqlError
from dawnline.core.sql.lineage.script import read_lineage
from dawnline.core.sql.parameters import fill_sql, names_in
from dawnline.core.sql.read_only import only_reads
from dawnline.core.sql.splitting import split

DIALECTS = dialect_names()
ALL_DIALECTS = (*DIALECTS, "ansi", "tsql", "oracle")
PLAIN_VALUES = ["#", "-#.5", "null", "'a#'", "'it''s; (#'", "'two\nlines'", "'-- #'", "true", "1e#"]
OTHER_VALUES = [
    *("upper('x#')", "date '2025-01-0#'", "cast('#' as decimal(10, 2))", "now()", "'#'::int", "[#, 2]", "#L"),
    *(
        "${bizdate}",
        "'${bizdate}'",
        "${source}",
        "E'a\\'#'",
        "'a\\\\'",
        '"text #"',
        "$$a'#$$",
        "x'0#'",
        "0x#F",
    ),
    *("(select max(id) from dim#)", "(select id from dim where code = 'c#' limit 1)", "(select 1 from 't#')"),
    *('(select 1 from a, "t#")', "(select 1 from `t#`)", "(select 1 from #d)", "max_pt('p#')", "# in 't#'"),
    *("(select 1 from query('from q#'))", "# /* note */", "# --@extra_input=e#\n", "f#(1)", "'a\\'#'"),
]
BROKEN_VALUES = ["# #", "'open", "(#", "#)", "# +", "select", "# /* open"]
HEADS = [
    "insert into t#",
    "INSERT INTO s.t (a, b)",
    "replace into `t#`",
    "insert into 't#'",
    'insert into "t#"',
]
TAILS = [
    "",
    "",
    "",
    " on conflict (a) do update set b = #",
    " on duplicate key update b = 'x#'",
    " returning a",
]
OTHER_STATEMENTS = ["use s#", "drop table t#", "commit", "alter table t# rename to u", "--@extra_output=o#\n"]


def _lineage(text, dialect):
    try:
        return read_lineage(text, dialect, Namespace("shop"), {"source": "(select 1 from given)"})
    except UnreadableSqlError as error:
        return str(error)


def _random_script(chance):
    values = [*chance.sample(PLAIN_VALUES, 2), *chance.sample(OTHER_VALUES, chance.randrange(3))]
    values = values * 40 + chance.sample(BROKEN_VALUES, 1)
    heads = chance.sample(HEADS, chance.randint(1, 2))
    tail = chance.choice(TAILS)
    statements = []
    for _ in range(chance.randint(1, 8)):
        rows = [
            f"({chance.choice(values)}, {chance.choice(values)})" for _ in range(chance.choice([1, 1, 7]))
        ]
        comma = chance.choice([",", ",\n", ", -- next\n"])
        statements.append(f"{chance.choice(heads)} values {comma.join(rows)}{tail}")
        if chance.random() < 0.15:
            statements.append(chance.choice(OTHER_STATEMENTS))
    script = ";\n".join(statements) + chance.choice([";", ""])
    return "".join(str(chance.randint(1, 2)) if character == "#" else character for character in script)


@pytest.mark.slow
@pytest.mark.parametrize("name", ALL_DIALECTS)
def test_shortening_changes_no_lineage_and_no_mistake(name, monkeypatch):
    chance = random.Random(name)
    for _ in range(40):
        text = _random_script(chance)
        monkeypatch.setattr(repeated_rows, "_SHORTEST_SCRIPT", sys.maxsize)
        expected = _lineage(text, find_dialect(name))
        monkeypatch.setattr(repeated_rows, "_SHORTEST_SCRIPT", 0)
        found = _lineage(text, find_dialect(name))
        # With a missing quote, both are mistakes, but they may be reported in different rows.
        if "never closed" in f"{expected} {found}":
            assert isinstance(found, str), text
            assert isinstance(expected, str), text
        else:
            assert found == expected, text


@pytest.mark.parametrize("name", DIALECTS)
def test_scanning_in_runs_changes_no_answer(name, monkeypatch):
    dialect = find_dialect(name)
    pieces = [
        *"'\"`$;-#\\,()*/ \n\te1",
        "''",
        "/*",
        "*/",
        "--",
        "$$",
        "${a}",
        "'x  y'",
        "set a=",
        "r'(",
        "select ",
    ]
    chance = random.Random(name)
    texts = ["".join(chance.choices(pieces, k=chance.randint(1, 20))) for _ in range(500)]

    def answers(text):
        names = names_in(text, dialect)
        filled = fill_sql(text, {name: "1" for name, _ in names}, dialect) if "\\" not in text else None
        bare = lexer.without_comments_and_quotes(text, dialect)
        return split(text, dialect), names, filled, bare, only_reads(text, dialect)

    in_runs = list(map(answers, texts))
    monkeypatch.setattr(lexer, "_PLAIN_RUN", lexer.re.compile("(?!)"))
    assert in_runs == list(map(answers, texts))


def _long_insert(row, *, is_one_statement, tail=""):
    rows = [row.replace("#", str(number)) for number in range(2000)]
    if is_one_statement:
        return "insert into t values\n" + ",\n".join(rows) + f"{tail};"
    return "\n" + "\n".join(f"insert into t values {row}{tail};" for row in rows)


@pytest.mark.parametrize("name", ALL_DIALECTS)
@pytest.mark.parametrize("is_one_statement", [True, False])
def test_one_unusual_row_among_thousands_is_read(name, is_one_statement):
    dialect = find_dialect(name)
    text = _long_insert("(#, upper('a#'), '${bizdate}')", is_one_statement=is_one_statement)
    lineage = _lineage(text.replace("(1500,", "((select max(id) from dim),"), dialect)
    assert (lineage.inputs, list(lineage.outputs)) == ({"shop.dim": 1502}, ["shop.t"])
    assert _lineage(text.replace("(1500,", "(${source},"), dialect).inputs == {"shop.given": 1502}
    assert _lineage(text.replace("(1500,", "(1500 + ,"), dialect).startswith("line 1502: syntax error")


@pytest.mark.parametrize("is_one_statement", [True, False])
@pytest.mark.parametrize(
    "row",
    ["(#, 'a#', null)", "(-#.5, date '#', now())", "((select id from dim where code = 'c#'), '#'::int)"],
)
def test_the_parser_gets_only_a_few_rows(row, is_one_statement):
    text = _long_insert(row, is_one_statement=is_one_statement, tail=" on conflict (id) do nothing")
    shortened = without_repeated_rows(text, find_dialect("postgres"))
    assert len(shortened.replace("\n", "")) < 300
    assert shortened.count("\n") == text.count("\n")


@pytest.mark.parametrize("name", ALL_DIALECTS)
@pytest.mark.parametrize("is_one_statement", [True, False])
def test_a_missing_quote_is_reported_in_its_own_row(name, is_one_statement):
    text = _long_insert("(#, 'a#', 'b')", is_one_statement=is_one_statement).replace("'a1500'", "'a1500")
    assert _lineage(text, find_dialect(name)) == "line 1502: a string, quoted name or comment is never closed"


@pytest.mark.parametrize(
    ("name", "comment"), [("snowflake", "// it's"), ("mysql", "--it's"), ("ansi", "# it's")]
)
def test_a_quote_in_a_comment_is_no_missing_quote(name, comment):
    text = _long_insert("(#, 'a#')", is_one_statement=True).replace("values", f"values {comment}")
    assert list(_lineage(f"{text} insert into u values (1)", find_dialect(name)).outputs) == [
        "shop.t",
        "shop.u",
    ]
