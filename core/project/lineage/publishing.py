"""Statements that rename, move, swap or drop whole tables."""

import re
from collections.abc import Callable

from dawnline.core.project.lineage.namespace import bare_name, in_schema_of
from dawnline.core.project.lineage.phrases import NAME, Phrase
from dawnline.core.project.lineage.tables import Tables

RELATION = r"(?:TABLE|VIEW)"
SOURCE = rf"(?P<source>(?![@']){NAME})"
TARGET = rf"(?P<target>(?![@']){NAME})"
ALTER = rf"ALTER (?:\w+ )?{RELATION} (?:IF EXISTS )?(?:ONLY )?"

_PARTITION = r"PART(?:ITION)? (?:\S+ )+?"
_ON_CLUSTER = r"(?:ON CLUSTER \S+ )?"
_WAIT = r"(?:WAIT \d+ |NOWAIT )?"
# In these, a new name without a schema is in the current database. Elsewhere the table stays where it is.
_RENAME_MOVES = ("mysql", "hive")

_Found = re.Match[str]


class TableMoves:
    def __init__(self, tables: Tables, dialect: str) -> None:
        self._tables = tables
        self._dialect = dialect

    def read(self, statement: Phrase) -> bool:
        """Record the statement and return True, if it is of this kind."""
        for pattern, handle in _KINDS:
            if found := statement.match(pattern):
                handle(self, statement, found)
                return True
        return False

    def _drop(self, statement: Phrase, found: _Found) -> None:
        for name in statement.after(found).names():
            self._tables.drop(name)

    def _drop_schema(self, statement: Phrase, found: _Found) -> None:
        for name in statement.after(found).names():
            self._tables.drop_schema(name)

    def _rename(self, statement: Phrase, found: _Found) -> None:
        old, new = _source_and_target(statement, found)
        self._tables.rename(old, new, statement.line, keeps_schema=self._dialect not in _RENAME_MOVES)

    def _rename_many(self, statement: Phrase, found: _Found) -> None:
        rest = statement.after(found)
        for pair in re.finditer(rf"(?:^|, )({NAME}) {_WAIT}TO ({NAME}) ", rest.shape):
            self._tables.rename(rest.name(pair, 1), rest.name(pair, 2), statement.line)

    def _set_schema(self, statement: Phrase, found: _Found) -> None:
        old, schema = _source_and_target(statement, found)
        new = in_schema_of(old.rpartition(".")[0], f"{schema}.{bare_name(old)}")
        self._tables.rename(old, new, statement.line)

    def _rename_schema(self, statement: Phrase, found: _Found) -> None:
        self._tables.rename_schema(*_source_and_target(statement, found), statement.line)

    def _exchange_names(self, statement: Phrase, found: _Found) -> None:
        first, second = _source_and_target(statement, found)
        parked = f"{first} while it is exchanged"
        for old, new in ((first, parked), (second, first), (parked, second)):
            self._tables.rename(old, new, statement.line)

    def _swap(self, statement: Phrase, found: _Found) -> None:
        """A swap can be written either way round. The rows that the script has written are the new ones."""
        source, target = _source_and_target(statement, found)
        if self._tables.has_filled(target) and not self._tables.has_filled(source):
            self._tables.write(source, statement.line)
        else:
            self._tables.read(source, statement.line)
            self._tables.write(target, statement.line)

    def _publish(self, statement: Phrase, found: _Found) -> None:
        source = statement.name(found, "source") if found.groupdict().get("source") else None
        self._tables.publish(statement.name(found, "target"), statement.line, source)


def _source_and_target(statement: Phrase, found: _Found) -> tuple[str, str]:
    return statement.name(found, "source"), statement.name(found, "target")


_KINDS: list[tuple[str, Callable[[TableMoves, Phrase, _Found], None]]] = [
    (rf"DROP (?:\w+ )?{RELATION}S? (?:IF EXISTS )?(?=\S)", TableMoves._drop),
    (r"DROP (?:SCHEMA|DATABASE|NAMESPACE) (?:IF EXISTS )?(?=\S)", TableMoves._drop_schema),
    (rf"{ALTER}{SOURCE} {_WAIT}(?:.*? , )?RENAME (?:TO |AS )?{TARGET} (?:$|, )", TableMoves._rename),
    (rf"RENAME (?:TABLES? |VIEW )?(?:IF EXISTS )?(?={NAME} {_WAIT}TO )", TableMoves._rename_many),
    (rf"{ALTER}{SOURCE} SET SCHEMA {TARGET} $", TableMoves._set_schema),
    (rf"ALTER SCHEMA {TARGET} TRANSFER (?:OBJECT :: )?{SOURCE} $", TableMoves._set_schema),
    (
        rf"(?:ALTER|RENAME) (?:SCHEMA|DATABASE) (?:IF EXISTS )?{SOURCE} (?:RENAME )?TO {TARGET} $",
        TableMoves._rename_schema,
    ),
    (rf"EXCHANGE TABLES {SOURCE} AND {TARGET} ", TableMoves._exchange_names),
    (rf"{ALTER}{TARGET} SWAP WITH (?:TABLE )?{SOURCE} ", TableMoves._swap),
    (
        rf"{ALTER}{TARGET} (?:ATTACH PARTITION|CONVERT TABLE) {SOURCE} (?:FOR|DEFAULT|TO) ",
        TableMoves._publish,
    ),
    (
        rf"{ALTER}{TARGET} {_ON_CLUSTER}(?:ATTACH|REPLACE) {_PARTITION}FROM {SOURCE} $",
        TableMoves._publish,
    ),
    (rf"{ALTER}{SOURCE} {_ON_CLUSTER}(?:MOVE|CONVERT) {_PARTITION}TO TABLE {TARGET} ", TableMoves._publish),
    (rf"{ALTER}{SOURCE} SWITCH (?:{_PARTITION})?TO {TARGET} ", TableMoves._publish),
    (rf"{ALTER}{SOURCE} INHERIT {TARGET} $", TableMoves._publish),
    (rf"{ALTER}{TARGET} REPLACE WITH TABLE {SOURCE} ", TableMoves._publish),
    (rf"{ALTER}{TARGET} (?:ADD |SET |PARTITION )(?:\S+ )*?LOCATION ['\"] ", TableMoves._publish),
    (rf"{ALTER}{TARGET} (?:IMPORT (?:{_PARTITION})?TABLESPACE|REFRESH) $", TableMoves._publish),
    (rf"(?:RESTORE|UNDROP|FLASHBACK) TABLE {TARGET} ", TableMoves._publish),
    (rf"CREATE (?:OR REPLACE )?(?:PUBLIC )?SYNONYM {TARGET} FOR {SOURCE} $", TableMoves._publish),
]
