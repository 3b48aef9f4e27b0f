"""Reads the statements that rename, move, swap or drop whole tables.

To *publish* is to give a table rows without a query, for example by attaching another table as a partition.
The patterns here match words in the form that `Phrase` describes.
"""

import re
from collections.abc import Callable

from dawnline.core.interfaces.sql_dialect import SqlDialect
from dawnline.core.sql.lineage.namespace import bare_name, in_schema_of, schema_of
from dawnline.core.sql.lineage.tables import TableTracker
from dawnline.core.sql.lineage.token_patterns import NAME, Phrase

RELATION = r"(?:TABLE|VIEW)"
SOURCE = rf"(?P<source>(?![@']){NAME})"
TARGET = rf"(?P<target>(?![@']){NAME})"
ALTER = rf"ALTER (?:\w+ )?{RELATION} (?:IF EXISTS )?(?:ONLY )?"

_PARTITION = r"PART(?:ITION)? (?:\S+ )+?"
_ON_CLUSTER = r"(?:ON CLUSTER \S+ )?"
_WAIT = r"(?:WAIT \d+ |NOWAIT )?"

_Match = re.Match[str]


class TableMoves:
    """Tells a `TableTracker` about the statements that move whole tables."""

    def __init__(self, tables: TableTracker, dialect: SqlDialect) -> None:
        self._tables = tables
        self._dialect = dialect

    def read(self, statement: Phrase) -> bool:
        """If the statement is one of those in `_HANDLERS`, record it and return True."""
        for pattern, handle in _HANDLERS:
            if found := statement.match(pattern):
                handle(self, statement, found)
                return True
        return False

    def _drop(self, statement: Phrase, found: _Match) -> None:
        for name in statement.after(found).names():
            self._tables.drop(name)

    def _drop_schema(self, statement: Phrase, found: _Match) -> None:
        for name in statement.after(found).names():
            self._tables.drop_schema(name)

    def _rename(self, statement: Phrase, found: _Match) -> None:
        old, new = _source_and_target(statement, found)
        self._tables.rename(old, new, statement.line, keeps_schema=self._dialect.lineage.rename_keeps_schema)

    def _rename_many(self, statement: Phrase, found: _Match) -> None:
        rest = statement.after(found)
        for pair in re.finditer(rf"(?:^|, )({NAME}) {_WAIT}TO ({NAME}) ", rest.all_words):
            self._tables.rename(rest.name(pair, 1), rest.name(pair, 2), statement.line)

    def _set_schema(self, statement: Phrase, found: _Match) -> None:
        old, schema = _source_and_target(statement, found)
        # The database stays the same: `db.stage.t` becomes `db.mart.t`.
        new = in_schema_of(schema_of(old), f"{schema}.{bare_name(old)}")
        self._tables.rename(old, new, statement.line)

    def _rename_schema(self, statement: Phrase, found: _Match) -> None:
        self._tables.rename_schema(*_source_and_target(statement, found), statement.line)

    def _exchange_names(self, statement: Phrase, found: _Match) -> None:
        first, second = _source_and_target(statement, found)
        temporary = f"{first} while it is exchanged"
        for old, new in ((first, temporary), (second, first), (temporary, second)):
            self._tables.rename(old, new, statement.line)

    def _swap(self, statement: Phrase, found: _Match) -> None:
        """Record a swap of two tables. The table that the script has filled is the source of the rows."""
        source, target = _source_and_target(statement, found)
        if self._tables.has_filled(target) and not self._tables.has_filled(source):
            self._tables.write(source, statement.line)
        else:
            self._tables.read(source, statement.line)
            self._tables.write(target, statement.line)

    def _publish(self, statement: Phrase, found: _Match) -> None:
        source = statement.name(found, "source") if found.groupdict().get("source") else None
        self._tables.publish(statement.name(found, "target"), statement.line, source)


def _source_and_target(statement: Phrase, found: _Match) -> tuple[str, str]:
    return statement.name(found, "source"), statement.name(found, "target")


# The first pattern that matches counts. Each comment gives an example.
_HANDLERS: list[tuple[str, Callable[[TableMoves, Phrase, _Match], None]]] = [
    # drop table if exists a, b
    (rf"DROP (?:\w+ )?{RELATION}S? (?:IF EXISTS )?(?=\S)", TableMoves._drop),
    # drop schema s
    (r"DROP (?:SCHEMA|DATABASE|NAMESPACE) (?:IF EXISTS )?(?=\S)", TableMoves._drop_schema),
    # alter table s rename to t
    (rf"{ALTER}{SOURCE} {_WAIT}(?:.*? , )?RENAME (?:TO |AS )?{TARGET} (?:$|, )", TableMoves._rename),
    # rename table t to old, n to t
    (rf"RENAME (?:TABLES? |VIEW )?(?:IF EXISTS )?(?={NAME} {_WAIT}TO )", TableMoves._rename_many),
    # alter table stage.t set schema mart
    (rf"{ALTER}{SOURCE} SET SCHEMA {TARGET} $", TableMoves._set_schema),
    # alter schema mart transfer stage.t
    (rf"ALTER SCHEMA {TARGET} TRANSFER (?:OBJECT :: )?{SOURCE} $", TableMoves._set_schema),
    # alter schema stage rename to mart
    (
        rf"(?:ALTER|RENAME) (?:SCHEMA|DATABASE) (?:IF EXISTS )?{SOURCE} (?:RENAME )?TO {TARGET} $",
        TableMoves._rename_schema,
    ),
    # exchange tables s and t
    (rf"EXCHANGE TABLES {SOURCE} AND {TARGET} ", TableMoves._exchange_names),
    # alter table t swap with s
    (rf"{ALTER}{TARGET} SWAP WITH (?:TABLE )?{SOURCE} ", TableMoves._swap),
    # alter table t attach partition s for values in (1)
    (
        rf"{ALTER}{TARGET} (?:ATTACH PARTITION|CONVERT TABLE) {SOURCE} (?:FOR|DEFAULT|TO) ",
        TableMoves._publish,
    ),
    # alter table t replace partition 202601 from s
    (
        rf"{ALTER}{TARGET} {_ON_CLUSTER}(?:ATTACH|REPLACE) {_PARTITION}FROM {SOURCE} $",
        TableMoves._publish,
    ),
    # alter table s move partition 1 to table t
    (rf"{ALTER}{SOURCE} {_ON_CLUSTER}(?:MOVE|CONVERT) {_PARTITION}TO TABLE {TARGET} ", TableMoves._publish),
    # alter table s switch partition 1 to t
    (rf"{ALTER}{SOURCE} SWITCH (?:{_PARTITION})?TO {TARGET} ", TableMoves._publish),
    # alter table s inherit t
    (rf"{ALTER}{SOURCE} INHERIT {TARGET} $", TableMoves._publish),
    # alter table t replace with table s
    (rf"{ALTER}{TARGET} REPLACE WITH TABLE {SOURCE} ", TableMoves._publish),
    # alter table t add partition (d = 1) location '/x'
    (rf"{ALTER}{TARGET} (?:ADD |SET |PARTITION )(?:\S+ )*?LOCATION ['\"] ", TableMoves._publish),
    # alter table t import tablespace
    (rf"{ALTER}{TARGET} (?:IMPORT (?:{_PARTITION})?TABLESPACE|REFRESH) $", TableMoves._publish),
    # restore table t to version as of 3
    (rf"(?:RESTORE|UNDROP|FLASHBACK) TABLE {TARGET} ", TableMoves._publish),
    # create synonym t for s
    (rf"CREATE (?:OR REPLACE )?(?:PUBLIC )?SYNONYM {TARGET} FOR {SOURCE} $", TableMoves._publish),
]
