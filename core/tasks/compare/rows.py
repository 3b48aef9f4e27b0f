"""Matches the two sides' rows by key in the scratch database, and writes out those that differ."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from dawnline.core.tasks.compare.column_pairs import ColumnLayout, ColumnPair
from dawnline.core.tasks.compare.columns import ColumnKind, TableColumn, literal, quoted
from dawnline.core.tasks.compare.conversions import Conversion
from dawnline.core.tasks.compare.definition import Mode, RowsRule
from dawnline.core.tasks.compare.differences import headings
from dawnline.core.tasks.compare.formulas import Formula, Formulas
from dawnline.core.tasks.compare.key_ranges import KeyRanges
from dawnline.core.tasks.compare.report import DuplicateKey, RowsResult
from dawnline.core.tasks.compare.row_order import matching_blocks
from dawnline.core.tasks.compare.scratch_database import ScratchDatabase
from dawnline.core.tasks.compare.sides.side import RowsToMatch
from dawnline.core.tasks.compare.thresholds import allows

_MOST_DUPLICATES_IN_BLOCKS = 200_000  # The join of each block has to read all the duplicate keys.
_DUPLICATES_SHOWN = 20
_CELLS_IN_GROUP = 400_000  # The Parquet file is written and paged one row group at a time.


class _JoinInput(NamedTuple):
    """The rows that one join reads. Each side is a subquery from `RowMatcher._with_keys`."""

    source: str
    target: str


class RowMatcher:
    """Runs a `rows` rule.

    Its SQL uses these column names, where n is the position of a column and the key's columns come first:

    - c0, c1...: a side's values. In the table of differences they are s0, s1... and t0, t1...
    - k0, k1...: the key's values in the type that both sides share. f0, f1... are the same for the rest.
    - d0, d1...: whether the column differs.
    - s and t: true if the source or the target has the row, and otherwise NULL.
    """

    def __init__(
        self, scratch: ScratchDatabase, rule: RowsRule, layout: ColumnLayout, sides: RowsToMatch
    ) -> None:
        self._scratch = scratch
        self._rule = rule
        self._layout = layout
        self._sides = sides
        self._pairs = layout.pairs
        self._keys = [f"k{n}" for n in range(layout.key_width)]
        self._value_pairs = list(enumerate(self._pairs))[layout.key_width :]
        self._contained = rule.mode is Mode.CONTAINED
        self._differences = scratch.new_name()
        self._has_differences_table = False  # The first join creates it.
        self._duplicates = scratch.new_name()
        self._repeated_hashes = scratch.new_name()
        self.source_rows = self.target_rows = 0

    def run(self, file: Path) -> RowsResult:
        """Match the rows, write the differing ones to `file`, and return the counts."""
        scratch = self._scratch
        has_null = " or ".join(f"{key} is null" for key in self._keys)
        count_query = f"select count(*), count(*) filter ({has_null})"
        all_rows = self._select("true", "true")
        source, _ = scratch.row(f"{count_query} from {all_rows.source}")
        target, target_nulls = scratch.row(f"{count_query} from {all_rows.target}")
        self.source_rows = source + self._sides.equal
        self.target_rows = target + self._sides.equal
        self._find_differences(source)
        # A FILTER for each column would need memory that grows with the square of their number.
        column_counts = "".join(f", count(nullif(d{n}, false))" for n, _ in self._value_pairs)
        only_source, changed, unmatched_nulls, *by_column = scratch.row(
            f"""select count(*) filter (t is null), count(*) filter (s and t),
            count(*) filter (t is null and ({has_null}))
            {column_counts} from {self._differences}"""
        )
        equal = self.source_rows - only_source - changed
        only_target = self.target_rows - changed - equal
        difference = only_source + changed + (0 if self._contained else only_target)
        scratch.progress.begin(f"writing {difference:,} differences")
        self._write(file)
        value_names = [pair.source.name for _, pair in self._value_pairs]
        counts = {name: count for name, count in zip(value_names, by_column, strict=True) if count}
        return RowsResult(
            only_source=only_source,
            only_target=only_target,
            changed=changed,
            equal=equal,
            duplicate_keys=scratch.row(f"select count(*) from {self._duplicates}")[0],
            null_keys=target_nulls + unmatched_nulls if self._rule.key else 0,
            by_column=dict(sorted(counts.items(), key=lambda item: -item[1])),
            passed=allows(self._rule.within, difference, self.source_rows) and not self._layout.only_source,
            difference=difference,
            within=str(self._rule.within),
            mode=self._rule.mode,
            key=[pair.source.name for pair in self._pairs[: self._layout.key_width]],
            columns=value_names,
            only_source_columns=self._layout.only_source,
            only_target_columns=self._layout.only_target,
            duplicates=self._first_duplicates(),
        )

    def _find_differences(self, source_rows: int) -> None:
        """Fill the tables of differences and of duplicate keys.

        Many small joins are quicker than a large one, and need no disk. So the rows are cut by their key
        if they are in its order, or else by their position if both sides are in the same order.
        """
        scratch = self._scratch
        no_rows = self._select("false", "false")
        scratch.run(f"create table {self._duplicates} as {self._duplicate_keys(no_rows)}")
        ranges = KeyRanges(scratch, self._layout, self._sides)
        is_unique = ranges.prove_unique()
        if slices := ranges.small_slices():
            for rows in self._each_with_progress([(each, each) for each in slices]):
                self._match(rows, duplicates=0 if is_unique else self._add_duplicates(rows))
            return
        all_rows = self._select("true", "true")
        duplicates = 0 if is_unique else self._add_duplicates(all_rows)
        blocks = []
        if duplicates <= _MOST_DUPLICATES_IN_BLOCKS:
            source = self._with_keys("source", f"(select rowid, columns('^c') from {self._sides.source})")
            target = self._with_keys("target", f"(select rowid, columns('^c') from {self._sides.target})")
            blocks = matching_blocks(
                scratch, source, target, self._keys, rows=source_rows, columns=len(self._pairs)
            )
        if blocks:
            self._match_blocks(blocks, duplicates)
        else:
            for rows in self._each_with_progress([(each, each) for each in ranges.large_slices()]):
                self._match(rows, duplicates)

    def _match(self, rows: _JoinInput, duplicates: int) -> None:
        """Add the differences among these rows. They must include every row that has one of their keys."""
        self._add_differing_rows(rows, "left" if self._contained else "full", duplicates)
        if duplicates:
            self._add_unpaired_duplicates(rows)

    def _match_blocks(self, blocks: list[tuple[str, str]], duplicates: int) -> None:
        """Join each pair of blocks, and then join the rows that found no partner in their own block."""
        for rows in self._each_with_progress(blocks):
            self._add_differing_rows(rows, "full", duplicates)
        unpaired = f"from {self._differences} where s is null or t is null"
        table = self._scratch.new_name()
        self._scratch.run(f"create table {table} as {unpaired}; delete {unpaired}")
        sides = []
        for role in ("source", "target"):
            columns = ", ".join(f"{role[0]}{n} as c{n}" for n in range(len(self._pairs)))
            sides.append(self._with_keys(role, f"(select {columns} from {table} where {role[0]})"))
        self._match(_JoinInput(*sides), duplicates=0)
        if duplicates:
            self._add_unpaired_duplicates(self._select("true", "true"))

    def _add_differing_rows(self, rows: _JoinInput, join_type: str, duplicates: int) -> None:
        """Join the rows whose keys are not duplicates, and keep those that differ."""
        if duplicates:
            without_duplicates = f"anti join {self._duplicates} d on {self._same_key('x', 'd')}"
            rows = _JoinInput(*(f"(select x.* from {side} x {without_duplicates})" for side in rows))
        table = self._differences
        action = f"insert into {table}" if self._has_differences_table else f"create table {table} as"
        self._scratch.run(f"{action} {self._differing_rows(rows, join_type)}")
        self._has_differences_table = True

    def _add_unpaired_duplicates(self, rows: _JoinInput) -> None:
        self._scratch.run(f"insert into {self._differences} by name {self._unpaired_duplicates(rows)}")

    def _add_duplicates(self, rows: _JoinInput) -> int:
        """Add the keys that several rows of one side have to the table of duplicates. Return their number.

        Sorting the keys' hashes costs far less than grouping the keys. A key whose hash occurs only once on
        each side is unique, so only the other keys are grouped.
        """
        scratch = self._scratch
        key_hash = f"hash({', '.join(self._keys)})"
        scratch.run(f"create or replace table {self._repeated_hashes} (key_hash ubigint)")
        repeated = 0
        for is_source in (1, 0):  # One side at a time needs half the memory.
            hashes = f"select {key_hash} as key_hash from {self._keys_of_both(rows)} where s = {is_source}"
            repeated += scratch.row(
                f"""insert into {self._repeated_hashes} select key_hash from ({hashes})
                qualify key_hash = lag(key_hash) over (order by key_hash)"""
            )[0]
        if not repeated:
            return 0
        query = self._duplicate_keys(rows, f"{key_hash} in (from {self._repeated_hashes})")
        return int(scratch.row(f"insert into {self._duplicates} {query}")[0])

    def _each_with_progress(self, conditions: list[tuple[str, str]]) -> Iterator[_JoinInput]:
        """Yield the rows that each pair of conditions selects, and report how many pairs are done."""
        for done, (source_condition, target_condition) in enumerate(conditions):
            self._scratch.progress.set_share_done(done / len(conditions))
            yield self._select(source_condition, target_condition)

    def _select(self, source_condition: str, target_condition: str) -> _JoinInput:
        return _JoinInput(
            self._with_keys("source", self._sides.source, source_condition),
            self._with_keys("target", self._sides.target, target_condition),
        )

    def _with_keys(self, role: str, relation: str, condition: str = "true") -> str:
        """Return one side's rows with their keys. After an outer join, `here` is NULL for a missing row."""
        keys = self._pairs[: self._layout.key_width]
        values = self._formulas([_comparable(f"k{n}", pair, n, role) for n, pair in enumerate(keys)])
        clauses = f"from {relation} where {condition}"
        return f"({values.query(['true as here', '*'], clauses)})"

    def _formulas(self, formulas: list[Formula]) -> Formulas:
        return Formulas(formulas, rows=max(self.source_rows, self.target_rows) - self._sides.equal)

    def _same_key(self, one: str, other: str) -> str:
        return " and ".join(f"{one}.{key} is not distinct from {other}.{key}" for key in self._keys)

    def _keys_of_both(self, rows: _JoinInput) -> str:
        """Return a subquery for the keys of both sides. Its `s` is 1 for the source, and 0 for the target."""
        keys = ", ".join(self._keys)
        return f"""(select {keys}, 1::tinyint as s from {rows.source} union all
            select {keys}, 0::tinyint from {rows.target})"""

    def _duplicate_keys(self, rows: _JoinInput, condition: str = "true") -> str:
        """Return a query for the keys that several rows of one side have."""
        keys = ", ".join(self._keys)
        return f"""select {keys}, sum(s)::bigint as s, count(*) - sum(s)::bigint as t
            from {self._keys_of_both(rows)} where {condition}
            group by {keys} having sum(s) > 1 or count(*) - sum(s) > 1"""

    def _differing_rows(self, rows: _JoinInput, join_type: str) -> str:
        """Return a query for the rows that differ."""
        differs = self._formulas([_difference(f"d{n}", pair, n) for n, pair in self._value_pairs])
        columns = [
            "s.here as s, t.here as t",
            *(f"if(s.here, s.{key}, t.{key}) as {key}" for key in self._keys),
            *(f"s.c{n} as s{n}, t.c{n} as t{n}" for n in range(len(self._pairs))),
        ]
        join = f"{join_type} join {rows.target} t on {self._same_key('s', 't')}"
        wanted = " or ".join(["s.here is null or t.here is null", *differs.conditions()])
        clauses = f"from {rows.source} s {join} where {wanted}"
        return differs.query(columns, clauses, only_if="s.here and t.here")

    def _unpaired_duplicates(self, rows: _JoinInput) -> str:
        """Return a query for the rows with a duplicate key that have no equal row on the other side."""
        sides = []
        for role, subquery in rows._asdict().items():
            columns = [
                f"true as {role[0]}",
                *(f"x.{key}" for key in self._keys),
                *(f"c{n} as {role[0]}{n}" for n in range(len(self._pairs))),
            ]
            common = self._formulas([_comparable(f"f{n}", pair, n, role) for n, pair in self._value_pairs])
            with_duplicate_key = f"semi join {self._duplicates} d on {self._same_key('x', 'd')}"
            sides.append(common.query(columns, f"from {subquery} x {with_duplicate_key}"))
        values = [f"f{n}" for n, _ in self._value_pairs]
        same_values = f"partition by {', '.join([*self._keys, *values])}"
        # Each group of equal rows is numbered, the source's rows first. With 3 in the source and 1 in the
        # target, rows 2 and 3 are unpaired. With 1 and 3, rows 1 and 2 are a pair, and 3 and 4 are unpaired.
        return f"""select * exclude ({", ".join([*values, "nth", "sources", "targets"])}) from (
            select *, row_number() over ({same_values} order by s nulls last) as nth,
                count(s) over ({same_values}) as sources, count(t) over ({same_values}) as targets
            from ({" union all by name ".join(sides)})
        ) where if(s, nth > targets, {not self._contained} and nth > 2 * sources)"""

    def _write(self, file: Path) -> None:
        """Write the differing rows to a Parquet file, in the form that differences.py describes."""
        shown = [(f"shown_s{n}", f"shown_t{n}") for n in range(len(self._pairs))]
        texts = [_shown(f"s{n}", pair.source) for n, pair in enumerate(self._pairs)]
        texts += [_shown(f"t{n}", pair.target) for n, pair in enumerate(self._pairs)]
        names = [pair.source.name for pair in self._pairs]
        changed = ", ".join(f"if(d{n}, {literal(names[n])}, null)" for n, _ in self._value_pairs)
        cells = [
            "case when t is null then 'only_source' when s is null then 'only_target' else 'changed' end",
            f"list_filter([{changed}]::varchar[], lambda name: name is not null)",
            *(f"if(s, {source}, {target})" for source, target in shown[: self._layout.key_width]),
            *(cell for both in shown[self._layout.key_width :] for cell in both),
        ]
        titles = headings(names[: self._layout.key_width], names[self._layout.key_width :])
        select = ", ".join(
            f"{cell} as {quoted(title or ' ')}" for cell, title in zip(cells, titles, strict=True)
        )
        order = ", ".join(f"x.{key}" for key in [*self._keys, "s"])
        rows = self._formulas(texts).query(["*"], f"from (from {self._differences} x order by {order})")
        self._scratch.run(
            f"""copy (select {select} from ({rows}))
            to {literal(str(file))} (format parquet, preserve_order true,
            row_group_size {max(2048, _CELLS_IN_GROUP // len(cells))})"""
        )

    def _first_duplicates(self) -> list[DuplicateKey]:
        keys = ", ".join(self._keys)
        texts = ", ".join(f"left({key}::varchar, 200)" for key in self._keys)
        found = self._scratch.run(
            f"select [{texts}], s, t from {self._duplicates} order by {keys} limit {_DUPLICATES_SHOWN}"
        )
        return [DuplicateKey(*row) for row in found]


def _shown(value: str, column: TableColumn) -> Formula:
    """Return the formula for the text that a report shows for a value."""
    return Formula(f"shown_{value}", lambda sql: Conversion(sql, column, "").shown(), [value], [column.type])


def _comparable(name: str, pair: ColumnPair, position: int, role: str) -> Formula:
    """Return the formula for one side's column at this position, in the type that both sides share."""

    def write(value: str, column_name: str) -> str:
        values = pair.comparable(value, value, column_name, column_name)
        return values.source if role == "source" else values.target

    column = getattr(pair, role)
    return Formula(name, write, [f"c{position}", literal(column.name)], [column.type])


def _difference(name: str, pair: ColumnPair, position: int) -> Formula:
    """Return the formula that tells whether the column at this position differs in a joined row."""
    inputs = [f"s.c{position}", f"t.c{position}", literal(pair.source.name), literal(pair.target.name)]
    return Formula(name, partial(_differs, pair), inputs, [pair.source.type, pair.target.type])


def _differs(pair: ColumnPair, source: str, target: str, source_name: str, target_name: str) -> str:
    """Return SQL that tells whether two values differ."""
    comparable = pair.comparable(source, target, source_name, target_name)
    test = f"({comparable.source}) is distinct from ({comparable.target})"
    has_text = pair.source.is_text or pair.target.is_text
    if has_text and ColumnKind.JSON in (pair.source.kind, pair.target.kind):
        return f"case when {source}::varchar = {target}::varchar then false else {test} end"
    is_converted = comparable.source not in (source, f"{source}::{pair.source.type}")
    if is_converted and (pair.source.kind, pair.source.type) == (pair.target.kind, pair.target.type):
        # The conversions are slow, so they run only for the values that are not identical.
        return f"case when {source} is not distinct from {target} then false else {test} end"
    return test
