"""Finds the tables that a macro or a function uses, from its CREATE statement.

The patterns match words in the form that `Phrase` describes: `'` is a string, and `~` is a word in brackets.
"""

import re
from collections.abc import Callable, Iterator

from sqlglot import TokenType

from dawnline.core.sql.lineage.namespace import bare_name
from dawnline.core.sql.lineage.result import Lineage, Routine, UnreadableSqlError
from dawnline.core.sql.lineage.token_patterns import NAME, QUERY, Phrase, synthetic_token, word_index
from dawnline.core.sql.lineage.variables import table_name

# Example: create or replace temp macro s.recent(
_DEFINITION = (
    r"CREATE (?:(?!TABLE |VIEW )\S+ ){0,8}?(?:MACRO|FUNCTION) (?:IF NOT EXISTS )?"
    rf"(?P<name>{NAME}) (?=\( )"
)
# This searches the text of a body that cannot be parsed. Example: select x from
_USES_TABLES = re.compile(
    r"\b(?:select\b[^;]*?\bfrom|insert\s+into|merge\s+into|update\s+\S+\s+set|create\s+table)\b",
    re.IGNORECASE,
)
# Example: the `, (a, b) as` in `(a) as table from t, (a, b) as table from u`
_NEXT_TABLE_OVERLOAD = re.compile(r"(?<!\S), \( [~ ]*\) AS (?=TABLE )")
# Example: query_table(name::varchar)
_QUERY_TABLE_CALL = re.compile(r"QUERY_TABLE \( (\w+ (?::: \w+ )?)\) ")
# Example: as $$ select 1 $$
_BODY_IN_STRING = "AS (') "
# Example: the `return` in `select 1; return 2`
_RETURN_STATEMENT = re.compile(r"(^|;)\s*return\b", re.IGNORECASE)
_PARAMETER_MARK = "parameter:"


def read_routine(statement: Phrase, read_body: Callable[[str], Lineage]) -> tuple[str, Routine] | None:
    """Return the name and the routine, if the statement defines one that a query can call."""
    found = statement.match(_DEFINITION)
    if not found:
        return None
    name = bare_name(statement.name(found, "name"))
    is_temporary = bool(re.search(r" (?:TEMP|TEMPORARY|PG_TEMP) ", found[0]))
    rest = statement.after(found)
    declared = rest[1 : rest.closing(0)].items()
    parameters = tuple(table_name(each.tokens[0].text) for each in declared)
    try:
        definition = _with_marked_parameters(rest, parameters)
        body = read_body(";\n".join(_body_statements(definition)))
    except UnreadableSqlError:
        # The database accepts a definition with any body, so a body that we cannot parse is no mistake.
        return name, Routine(is_opaque=bool(_USES_TABLES.search(rest.text())), is_temporary=is_temporary)
    marked = [table for table in body.inputs if table.startswith(_PARAMETER_MARK)]
    return name, Routine(
        parameters=parameters,
        reads=tuple(table for table in body.inputs if table not in marked),
        writes=tuple(body.outputs),
        table_parameters=tuple(table.removeprefix(_PARAMETER_MARK) for table in marked),
        calls=tuple(body.calls),
        is_temporary=is_temporary,
    )


def _body_statements(definition: Phrase) -> Iterator[str]:
    """Yield the body as statements. `definition` begins with the list of parameters."""
    if found := definition.find("BEGIN ATOMIC "):
        yield _RETURN_STATEMENT.sub(r"\1 select", definition.after(found)[:-1].text())
    elif definition.find("LANGUAGE ") and (found := definition.find(_BODY_IN_STRING)):
        language = definition.find(r"LANGUAGE (\S+) ")
        if not language or definition.name(language) != "sql":
            raise definition.error("the body is not SQL")
        yield definition.part(found, 1).tokens[0].text
    elif definition.find("BEGIN "):
        raise definition.error("the body is procedural")
    else:
        for overload in _overloads(definition):
            if found := overload.find("AS TABLE |RETURN ") or overload.find("AS "):
                yield _as_query(overload.after(found))


def _as_query(body: Phrase) -> str:
    """Return the body as a query. An expression, such as `(select 1) + 2`, gets SELECT in front of it."""
    if body.match(QUERY):
        if body.words[0] != "(":
            return body.text()
        is_all_in_brackets = body.closing(0) == len(body.tokens) - 1
        if is_all_in_brackets or body.find("UNION|EXCEPT|INTERSECT"):
            return body.text()
    return f"select {body.text()}"


def _overloads(definition: Phrase) -> Iterator[Phrase]:
    """Yield each body. DuckDB allows several: `(a) as a + 1, (a, b) as a + b`."""
    start = 0
    for comma in _NEXT_TABLE_OVERLOAD.finditer(definition.outer_words):
        end = word_index(comma, comma.start())
        yield definition[start:end]
        start = end + 1
    last = definition[start:]
    if last.find("AS TABLE |RETURN "):
        yield last
    else:
        yield from last.items()


def _with_marked_parameters(definition: Phrase, parameters: tuple[str, ...]) -> Phrase:
    """Turn `query_table(p)` into `query_table('parameter:p')`, so that lineage lists it as a table."""
    tokens = list(definition.tokens)
    for found in reversed(list(_QUERY_TABLE_CALL.finditer(definition.all_words))):
        first = word_index(found, found.start(1))
        if (name := table_name(tokens[first].text)) in parameters:
            mark = synthetic_token(TokenType.STRING, definition.line, f"'{_PARAMETER_MARK}{name}'")
            tokens[first : word_index(found, found.end(1))] = [mark]
    return Phrase(tokens, definition.script)
