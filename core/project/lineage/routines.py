"""Reading the definition of a macro or a function."""

import re
from collections.abc import Callable, Iterator

from sqlglot import TokenType

from dawnline.core.project.lineage.namespace import bare_name
from dawnline.core.project.lineage.phrases import NAME, QUERY, Phrase, made_token, position
from dawnline.core.project.lineage.result import Lineage, Routine, UnreadableSqlError
from dawnline.core.project.lineage.variables import table_name

_DEFINITION = (
    r"CREATE (?:(?!TABLE |VIEW )\S+ ){0,8}?(?:MACRO|FUNCTION) (?:IF NOT EXISTS )?"
    rf"(?P<name>{NAME}) (?=\( )"
)
_USES_TABLES = re.compile(
    r"\b(?:select\b[^;]*?\bfrom|insert\s+into|merge\s+into|update\s+\S+\s+set|create\s+table)\b",
    re.IGNORECASE,
)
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
        body = read_body(";\n".join(_body(_with_marked_parameters(rest, parameters))))
    except UnreadableSqlError:
        # The database accepts the definition whatever it holds, so this is no mistake in the script.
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


def _body(definition: Phrase) -> Iterator[str]:
    """Yield the body as statements. `definition` begins with the list of parameters."""
    if found := definition.find("BEGIN ATOMIC "):
        yield re.sub(r"(?i)(^|;)\s*return\b", r"\1 select", definition.after(found)[:-1].text())
    elif definition.find("LANGUAGE ") and (found := definition.find("AS (') ")):
        language = definition.find(r"LANGUAGE (\S+) ")
        if not language or definition.name(language) != "sql":
            raise definition.refusal("the body is not SQL")
        yield definition.part(found, 1).tokens[0].text
    elif definition.find("BEGIN "):
        raise definition.refusal("the body is procedural")
    else:
        for overload in _overloads(definition):
            if found := overload.find("AS TABLE |RETURN ") or overload.find("AS "):
                value = overload.after(found)
                yield value.text() if value.match(QUERY) and value.words[0] != "(" else _as_query(value)


def _as_query(value: Phrase) -> str:
    is_one_query = value.match(QUERY) and (
        value.closing(0) == len(value.tokens) - 1 or value.find("UNION|EXCEPT|INTERSECT")
    )
    return value.text() if is_one_query else f"select {value.text()}"


def _overloads(definition: Phrase) -> Iterator[Phrase]:
    """DuckDB allows several bodies: `(a) as a + 1, (a, b) as a + b`."""
    start = 0
    for comma in re.finditer(r"(?<!\S), \( [~ ]*\) AS (?=TABLE )", definition.outline):
        end = position(comma, comma.start())
        yield definition[start:end]
        start = end + 1
    last = definition[start:]
    yield from [last] if last.find("AS TABLE |RETURN ") else last.items()


def _with_marked_parameters(definition: Phrase, parameters: tuple[str, ...]) -> Phrase:
    """Turn `query_table(name)` into a read of a table that stands for the parameter."""
    tokens = list(definition.tokens)
    for found in reversed(list(re.finditer(r"QUERY_TABLE \( (\w+ (?::: \w+ )?)\) ", definition.shape))):
        first = position(found, found.start(1))
        if (name := table_name(tokens[first].text)) in parameters:
            mark = made_token(TokenType.STRING, definition.line, f"'{_PARAMETER_MARK}{name}'")
            tokens[first : position(found, found.end(1))] = [mark]
    return Phrase(tokens, definition.script)
