"""States how the values of a warehouse's types reach the scratch database, where DuckDB compares them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

from dawnline.core.tasks.compare.columns import ColumnKind, Spelling, TableColumn

NUMERAL = "NUMERAL"  # an exact number that may not fit a DECIMAL; it must be sent as text
UNREADABLE = "UNREADABLE"  # A comparison refuses such a column, and says how to leave it out.


@dataclass(frozen=True, slots=True)
class TypeRule:
    """Describes one type. In each piece of SQL, `{}` stands for the value, and NULL must stay NULL."""

    pattern: str  # a regular expression for the server's whole name of the type, in any case
    type: str  # DuckDB's type, NUMERAL or UNREADABLE. It may use the pattern's groups, as `\1`.
    send: str = "{}"  # the server's SQL that sends the value with no loss
    read: str = "{}"  # DuckDB's SQL that reads what was sent; the result is then cast to `type`
    # The server's SQL for a form of the value in which `=` is true only for identical values, whatever the
    # collation, padding and time zone are. With None, the server does not join tables that have this type.
    identity: str | None = None
    has_same_order: bool = False  # It is text, and the server's min and max order it by its UTF-8 bytes.
    spelling: Spelling = Spelling.PLAIN

    def column(self, name: str, declared: str) -> TableColumn:
        if self.type == NUMERAL:
            return TableColumn.numeral(name, declared)
        if self.type == UNREADABLE:
            return TableColumn(name, declared, ColumnKind.UNREADABLE, "VARCHAR")
        return replace(TableColumn.of_type(name, self.type, declared), spelling=self.spelling)

    def read_sql(self, cell: str) -> str:
        value = fill(self.read, cell)
        return f"dl_numeral(({value})::varchar)" if self.type == NUMERAL else value


def find_rule(rules: Iterable[TypeRule], declared: str) -> TypeRule:
    """Return the first rule that matches the type, with its groups filled in."""
    for rule in rules:
        if found := re.fullmatch(rule.pattern, declared, re.IGNORECASE | re.DOTALL):
            return replace(rule, type=found.expand(rule.type))
    return TypeRule("", UNREADABLE)


def fill(template: str, value: str) -> str:
    """Put SQL in place of each `{}`. Other braces stay as they are."""
    return template.replace("{}", value)
