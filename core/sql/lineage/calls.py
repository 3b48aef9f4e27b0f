"""Finds the tables that a statement uses through the functions that it calls.

The patterns here match words in the form that `Phrase` describes: `'` is a string, and `"` is a quoted name.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from dawnline.core.sql.lineage.result import Routine
from dawnline.core.sql.lineage.token_patterns import NAME, Phrase
from dawnline.core.sql.lineage.variables import table_name

# The group `function` matches a name that is followed by a bracket. The first alternative steps over the
# name of a table, because a bracket can follow that too, as in `insert into t (a, b)`.
_CALL = re.compile(rf"(?<!\S)(?:(?:INTO|TABLE|EXISTS|REFERENCES) {NAME} |(?P<function>[\w\"]+) (?=\( ))")
_FUNCTIONS_TAKING_A_TABLE = ("max_pt", "table_exists", "partition_exists", "table_changes", "table_to_xml")
_FUNCTION_TAKING_A_QUERY = re.compile(r"crosstab[234]?|query_to_xml|ts_stat|query")
# This matches the name of each built-in function whose strings can name a table.
FUNCTION_TAKING_SQL = "|".join([*_FUNCTIONS_TAKING_A_TABLE, _FUNCTION_TAKING_A_QUERY.pattern])


class FunctionCall(NamedTuple):
    """Gives the place of one call in a statement."""

    function: str  # without its schema
    line: int
    statement: Phrase
    opening: int  # the index of its opening bracket

    def arguments(self) -> list[Phrase]:
        return self.statement[self.opening + 1 : self.statement.closing(self.opening)].items()


def find_calls(statement: Phrase) -> Iterator[FunctionCall]:
    """Yield each call of a function in the statement."""
    index = 0
    counted_to = 0
    for found in _CALL.finditer(statement.all_words):
        if found["function"]:
            index += statement.all_words.count(" ", counted_to, found.start())
            counted_to = found.start()
            token = statement.tokens[index]
            yield FunctionCall(table_name(token.text), token.line, statement, index + 1)


def named_tables(call: FunctionCall) -> list[str]:
    """Return the table that a built-in function is given as a string, as in `max_pt('orders')`."""
    if call.function not in _FUNCTIONS_TAKING_A_TABLE:
        return []
    first = call.arguments()[:1]
    return [_as_table(argument) for argument in first if argument.words in (["'"], ['"'])]


def quoted_queries(call: FunctionCall) -> list[Phrase]:
    """Return the strings that a built-in function runs as queries, as in `crosstab('select ...')`."""
    is_xml_method = call.function == "query" and call.statement.words[call.opening - 2] == "."
    if is_xml_method or not _FUNCTION_TAKING_A_QUERY.fullmatch(call.function):
        return []
    return [argument for argument in call.arguments() if argument.words == ["'"]]


def argument_tables(call: FunctionCall, routine: Routine) -> list[str]:
    """Return the tables that are passed to a macro which reads them with `query_table`."""
    if not routine.table_parameters:
        return []
    arguments_by_name = {}
    for position, argument in enumerate(call.arguments()):
        if named := argument.match(r"(\S+) (?::=|=>) "):  # name := value, or name => value
            arguments_by_name[argument.name(named)] = argument.after(named)
        elif position < len(routine.parameters):
            arguments_by_name[routine.parameters[position]] = argument
    passed = (arguments_by_name[name] for name in routine.table_parameters if name in arguments_by_name)
    return [_as_table(argument) for argument in passed if argument.match(rf"{NAME} $")]


def _as_table(argument: Phrase) -> str:
    return table_name(re.sub('[`"]', "", "".join(token.text for token in argument.tokens)).strip())
