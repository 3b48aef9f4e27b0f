"""The tables that a statement uses through the functions that it calls."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from dawnline.core.project.lineage.phrases import NAME, Phrase
from dawnline.core.project.lineage.result import Routine
from dawnline.core.project.lineage.variables import table_name

# A table's name can be followed by a bracket too, as in `insert into t (a, b)`.
_CALL = re.compile(rf"(?<!\S)(?:(?:INTO|TABLE|EXISTS|REFERENCES) {NAME} |(?P<function>[\w\"]+) (?=\( ))")
_TAKE_A_TABLE = ("max_pt", "table_exists", "partition_exists", "table_changes", "table_to_xml")
_TAKE_A_QUERY = re.compile(r"crosstab[234]?|query_to_xml|ts_stat|query")


class Call(NamedTuple):
    function: str  # without its schema
    line: int
    statement: Phrase
    opening: int  # where its bracket is

    def arguments(self) -> list[Phrase]:
        return self.statement[self.opening + 1 : self.statement.closing(self.opening)].items()


def find_calls(statement: Phrase) -> Iterator[Call]:
    at, counted = 0, 0
    for found in _CALL.finditer(statement.shape):
        if found["function"]:
            at += statement.shape.count(" ", counted, found.start())
            counted = found.start()
            token = statement.tokens[at]
            yield Call(table_name(token.text), token.line, statement, at + 1)


def named_tables(call: Call) -> list[str]:
    """Return the table that a built-in function is given as a string, as in `max_pt('orders')`."""
    first = call.arguments()[:1] if call.function in _TAKE_A_TABLE else []
    return [_as_table(argument) for argument in first if argument.words in (["'"], ['"'])]


def quoted_queries(call: Call) -> list[Phrase]:
    """Return the strings that a built-in function runs as queries, as in `crosstab('select ...')`."""
    is_xml_method = call.function == "query" and call.statement.words[call.opening - 2] == "."
    if is_xml_method or not _TAKE_A_QUERY.fullmatch(call.function):
        return []
    return [argument for argument in call.arguments() if argument.words == ["'"]]


def argument_tables(call: Call, routine: Routine) -> list[str]:
    """Return the tables that are passed to a macro which reads them with `query_table`."""
    given = {}
    for position, argument in enumerate(call.arguments() if routine.table_parameters else ()):
        if named := argument.match(r"(\S+) (?::=|=>) "):
            given[argument.name(named)] = argument.after(named)
        elif position < len(routine.parameters):
            given[routine.parameters[position]] = argument
    passed = (given[name] for name in routine.table_parameters if name in given)
    return [_as_table(argument) for argument in passed if argument.match(rf"{NAME} $")]


def _as_table(argument: Phrase) -> str:
    return table_name(re.sub('[`"]', "", "".join(token.text for token in argument.tokens)).strip())
