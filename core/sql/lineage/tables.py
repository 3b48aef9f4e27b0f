"""Tracks what a script does to tables, statement by statement, and turns that into its lineage.

The order matters. A table that the script writes and then reads is not an input, and a table that it creates
and then drops is not an output.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import product
from typing import NamedTuple

from dawnline.core.interfaces.sql_dialect import SqlDialect
from dawnline.core.sql.lineage.namespace import Namespace, bare_name, in_schema_of, schema_of
from dawnline.core.sql.lineage.result import Lineage, Routine, TableOverride

_EVERY_TABLE = "*"  # `stage.*` stands for the tables that other scripts have put in the schema `stage`
# These begin the names of T-SQL's temporary tables, table variables, and Spark's global temporary views.
_TEMPORARY_PREFIXES = ("#", "@", "global_temp.")


class _TableMove(NamedTuple):
    origin: str  # the table's name before the script renamed it
    line: int


class TableTracker:
    """Records a script's statements in order. Report a statement's reads before its writes."""

    def __init__(self, namespace: Namespace, dialect: SqlDialect) -> None:
        self._namespace = namespace
        self._session_path = namespace.search_path  # the search path that returns when a transaction ends
        self._temporary_schemas = ("pg_temp", *dialect.lineage.temporary_schemas)
        self._inputs: dict[str, int] = {}
        self._outputs: dict[str, int] = {}
        self._written: set[str] = set()  # the outputs, and also those that were later dropped or renamed
        self._created: set[str] = set()
        self._empty: set[str] = set()  # the outputs that have no rows yet
        self._read_while_empty: set[str] = set()
        self._temporary: set[str] = set()
        self._cached: dict[str, list[str]] = {}  # the tables of each cached query
        self._moves: dict[str, _TableMove] = {}  # the tables that were renamed but not written, by new name
        self._published: dict[str, int] = {}  # the tables that gained rows without a query
        self._attached: dict[str, int] = {}  # the tables that those rows came from
        self._other_names: dict[str, tuple[str, ...]] = {}  # see `Lineage.other_names`
        self._partition_parents: dict[str, str] = {}
        self.routines: dict[str, Routine] = {}
        self.calls: dict[str, int] = {}

    def use(self, schemas: Sequence[str], *, until_commit: bool = False) -> None:
        """Set the search path."""
        self._namespace = replace(self._namespace, search_path=tuple(schemas))
        if not until_commit:
            self._session_path = self._namespace.search_path

    def use_database(self, database: str) -> None:
        """Set the database of the names that have only a schema."""
        self._namespace = replace(self._namespace, current_database=database)

    def end_transaction(self) -> None:
        self.use(self._session_path)

    def read(self, name: str, line: int) -> None:
        for source in self._sources(name):
            self._inputs.setdefault(source, line)

    def create(self, name: str, line: int, *, has_rows: bool = True) -> None:
        if name.startswith(_TEMPORARY_PREFIXES):
            return
        if schema_of(name) in self._temporary_schemas:
            self.create_temporary(bare_name(name))
            return
        table = self._namespace.qualify(name)
        if has_rows:
            self._empty.discard(table)
        elif table not in self._outputs:
            self._empty.add(table)
        self._created.add(table)
        self._add_output(table, line)

    def create_temporary(self, name: str) -> None:
        self._temporary.add(bare_name(name) if self._is_temporary(name) else name)

    def write(self, name: str, line: int) -> None:
        """Record a change to the rows of a table that exists."""
        if not self._is_temporary(name):
            table = self._resolve(name)
            self._empty.discard(table)
            self._add_output(table, line)

    def has_filled(self, name: str) -> bool:
        """Return whether the script has written rows to the table."""
        table = self._resolve(name)
        return table in self._outputs and table not in self._empty

    def publish(self, name: str, line: int, source: str | None = None) -> None:
        """Record that a table gains the rows of `source`, or of files, without a query."""
        for table in self._sources(source) if source else ():
            self._attached.setdefault(table, line)
        if self._is_temporary(name):
            return
        if self._resolve(name) in self._outputs:
            self.write(name, line)
        else:
            self._published.setdefault(self._resolve(name), line)

    def add_partition(self, name: str, parent: str) -> None:
        self._partition_parents[self._resolve(name)] = self._resolve(parent)

    def cache(self, name: str, reads: Iterable[str]) -> None:
        """Record a cached query. Its tables become inputs only when the script reads the cache."""
        sources = [source for read in reads for source in self._sources(read)]
        self._cached[self._namespace.qualify(name)] = sources

    def drop(self, name: str) -> None:
        if self._is_temporary(name):
            self._temporary -= {name, bare_name(name)}
        else:
            self._forget(self._resolve(name))

    def rename(self, old: str, new: str, line: int, *, keeps_schema: bool = False) -> None:
        if self._is_temporary(old):
            self.drop(old)
            self.create_temporary(new)
            return
        source = self._resolve(old)
        if keeps_schema and "." not in new:
            self._move(source, in_schema_of(source, new), line)
        else:
            self._move(source, self._namespace.qualify(new), line)

    def drop_schema(self, schema: str) -> None:
        for table in self._tables_in(schema):
            self._forget(table)

    def rename_schema(self, old: str, new: str, line: int) -> None:
        for table in self._tables_in(old):
            self._move(table, self._namespace.qualify(f"{new}.{bare_name(table)}"), line)

    def lineage(self, overrides: Iterable[TableOverride]) -> Lineage:
        """Return the lineage of the script. An exclusion wins over an override that adds the table."""
        inputs = dict(self._inputs)
        outputs = dict(self._outputs)
        moved = dict(self._attached)
        published = dict(self._published)
        other_names = dict(self._other_names)
        for table in self._created & other_names.keys():
            # The script used this name before it created the table. At that point, the name meant a table
            # in a later schema of the search path.
            first, *rest = other_names.pop(table)
            if table in inputs:
                inputs.setdefault(first, inputs.pop(table))
                other_names[first] = tuple(rest)
        renamed_schemas = {}
        for table, (origin, line) in self._moves.items():
            if self._is_backup(table):
                continue
            if bare_name(table) == _EVERY_TABLE:
                renamed_schemas[schema_of(origin), schema_of(table)] = line
            else:
                moved.setdefault(origin, line)
                published.setdefault(table, line)
        own = self._written & inputs.keys()
        defined = self._empty - published.keys()
        overridden = set()
        # In reverse order, the `extra_...` keys come before the `exclude_...` keys.
        for key, name, line in sorted(overrides, key=lambda override: override.key, reverse=True):
            table = replace(self._namespace, search_path=(), current_database=None).qualify(name)
            overridden.add(table)
            if key.startswith("exclude"):
                records = (inputs, moved) if key == "exclude_input" else (outputs, published)
                for record, excluded in product(records, [table, *self._namespace.candidates(name)]):
                    record.pop(excluded, None)
            elif key == "extra_input":
                inputs.setdefault(table, line)
                own.discard(table)
            else:
                outputs.setdefault(table, line)
                defined.discard(table)
        return Lineage(
            inputs=dict(sorted((moved | inputs).items())),
            outputs=dict(sorted((published | outputs).items())),
            own=frozenset(own),
            moved=frozenset(moved.keys() - inputs.keys()),
            defined=frozenset(defined),
            defined_and_read=frozenset(defined & outputs.keys() & (self._read_while_empty | own)),
            published=frozenset(published.keys() - outputs.keys()),
            swapped=frozenset(filter(self._is_swapped, self._moves)),
            other_names=other_names,
            renamed_schemas=renamed_schemas,
            partition_parents=self._partition_parents,
            routines=self.routines,
            calls=self.calls,
            overridden=frozenset(overridden),
        )

    def _add_output(self, table: str, line: int) -> None:
        self._outputs.setdefault(table, line)
        self._written.add(table)

    def _forget(self, table: str) -> None:
        for records in (self._outputs, self._moves, self._published):
            records.pop(table, None)
        self._empty.discard(table)

    def _move(self, source: str, target: str, line: int) -> None:
        earlier = self._moves.get(source)
        was_written = source in self._outputs
        was_empty = source in self._empty
        self._forget(source)
        self._forget(target)
        if was_written:
            self._add_output(target, line)
            if was_empty:
                self._empty.add(target)
        if earlier or not was_written:
            origin = earlier.origin if earlier else source
            if origin != target:
                self._moves[target] = _TableMove(origin, line)

    def _is_backup(self, table: str) -> bool:
        """Return whether a table was only moved aside, as `old` is in `rename t to old, new to t`."""
        origin = self._moves[table].origin
        is_refilled = origin in self._outputs and origin not in self._empty
        return is_refilled or (origin in self._moves and not self._is_swapped(table))

    def _is_swapped(self, table: str) -> bool:
        replacement = self._moves.get(self._moves[table].origin)
        return replacement is not None and replacement.origin == table

    def _tables_in(self, schema: str) -> list[str]:
        """Return the schema's tables that the script has changed, and `schema.*` for all the others."""
        wildcard = self._namespace.qualify(f"{schema}.{_EVERY_TABLE}")
        known = dict.fromkeys([*self._outputs, *self._moves, *self._published, wildcard])
        return [table for table in known if in_schema_of(table, _EVERY_TABLE) == wildcard]

    def _resolve(self, name: str) -> str:
        """Return the table that a name means. A table that the script itself has made is preferred."""
        first, *others = self._namespace.candidates(name)
        for table in (first, *others):
            if table in self._outputs or table in self._moves or table in self._cached:
                return table
        if others:
            self._other_names.setdefault(first, tuple(others))
        return first

    def _sources(self, name: str) -> list[str]:
        """Return the tables from outside the script that a read of this name depends on."""
        if self._is_temporary(name):
            return []
        table = self._resolve(name)
        if table in self._empty:
            self._read_while_empty.add(table)
        if table in self._outputs:
            return []
        if table in self._moves:
            return [self._moves[table].origin]
        return self._cached.get(table, [table])

    def _is_temporary(self, name: str) -> bool:
        if name in self._temporary or name.startswith(_TEMPORARY_PREFIXES):
            return True
        return schema_of(name) in self._temporary_schemas
