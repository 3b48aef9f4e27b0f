"""Writes queries that apply the same long SQL expression to many columns.

DuckDB needs several milliseconds to plan one conversion, such as text to a timestamp. In a table with
hundreds of columns and few rows, that is nearly all the work. So the columns that need the same conversion
are put into a list, and the conversion is written once, as a lambda over that list.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

_MOST_ROWS = 100_000  # With more rows, filling the lists costs more time than the shorter plan saves.
_FEWEST_FORMULAS = 12  # A query with fewer is quick to plan without lists.


class Formula(NamedTuple):
    """One computed column of a query."""

    name: str
    write: Callable[..., str]  # It takes SQL for each input, and returns SQL for the result.
    inputs: Sequence[str]
    types: Sequence[str]  # the types of the columns that it reads; a list holds only one type


class Formulas:
    """The computed columns of one query."""

    def __init__(self, formulas: Sequence[Formula], rows: int) -> None:
        """`rows` is about how many rows the query reads."""
        self._values: dict[str, str] = {}  # SQL for each formula that is not in a list, by its name
        self._lists: dict[str, str] = {}  # SQL for each list of results, by its name
        self._items: list[str] = []  # SQL that takes each result out of its list
        is_wide_and_short = len(formulas) >= _FEWEST_FORMULAS and rows <= _MOST_ROWS
        alike = defaultdict(list)
        for formula in formulas:
            body = formula.write(*(f"inputs[{n + 1}]" for n in range(len(formula.inputs))))
            alike[body, *formula.types].append(formula)
        for (body, *_), group in alike.items():
            if is_wide_and_short and len(group) > 1 and _is_slow_to_plan(body):
                self._add_list(body, group)
            else:
                self._values |= {each.name: each.write(*each.inputs) for each in group}

    def query(self, columns: Sequence[str], clauses: str, *, only_if: str | None = None) -> str:
        """Return a query for `columns` and then the formulas, which may be in another order.

        `clauses` begins with FROM. In a row for which `only_if` is not true, the formulas are NULL.
        """
        computed = [
            f"{f'if({only_if}, {sql}, null)' if only_if else sql} as {name}"
            for name, sql in (self._values | self._lists).items()
        ]
        query = f"select {', '.join([*columns, *computed])} {clauses}"
        if not self._lists:
            return query
        return f"select * exclude ({', '.join(self._lists)}), {', '.join(self._items)} from ({query})"

    def conditions(self) -> list[str]:
        """Return conditions, of which one is true if any formula is true. They are for use in `clauses`."""
        return [*self._values.values(), *(f"list_contains({sql}, true)" for sql in self._lists.values())]

    def _add_list(self, body: str, group: Sequence[Formula]) -> None:
        name = f"results{len(self._lists)}"
        inputs = zip(*(each.inputs for each in group), strict=True)
        lists = ", ".join(f"[{', '.join(each)}]" for each in inputs)
        self._lists[name] = f"list_transform(list_zip({lists}), lambda inputs: {body})"
        self._items += [f"{name}[{n + 1}] as {each.name}" for n, each in enumerate(group)]


def _is_slow_to_plan(sql: str) -> bool:
    """Return whether the SQL calls one of the macros in macros.py, or checks the form of a text."""
    return "dl_" in sql or "error(" in sql or "regexp_" in sql
