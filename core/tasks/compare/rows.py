"""Matches the two sides' rows by key in the scratch database, and writes out those that differ."""

from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from dawnline.core.tasks.compare.column_pairs import ColumnLayout, ColumnPair
from dawnline.core.tasks.compare.columns import ColumnKind, TableColumn, literal, quoted
from dawnline.core.tasks.compare.conversions import Conversion
from dawnline.core.tasks.compare.definition import Mode, RowsRule
from dawnline.core.tasks.compare.differences import headings
from dawnline.core.tasks.compare.formulas import Formula, Formulas
from dawnline.core.tasks.compare.report import DuplicateKey, RowsResult
from dawnline.core.tasks.compare.scratch_database import ScratchDatabase
from dawnline.core.tasks.compare.sides.side import RowsToMatch
from dawnline.core.tasks.compare.thresholds import allows

_INTEGERS = {f"{sign}{name}" for sign in ("", "U") for name in ("TINYINT", "SMALLINT", "INTEGER", "BIGINT")}
# A large join is done in slices. Each slice is a range of the key's values.
_SLICE_CELLS = 6_000_000  # A slice of this many cells (rows times columns) is quickest.
_LARGE_SLICE_FACTOR = 4  # A join that is this many times larger still fits in memory.
_MOST_SCANS = 4  # Beyond this many scans of the rows, it is cheaper to spill to disk.
_MOST_BITS = 2**28  # the limit for the bitmap in `_is_unique`, which takes 32 MB for each thread
_SAMPLE_ROWS = 100_000
_DUPLICATES_SHOWN = 20
_CELLS_IN_GROUP = 400_000  # The Parquet file is written and paged one row group at a time.


class _KeyRange(NamedTuple):
    """The range of the key's first column on one side."""

    relation: str
    rows: int
    low: int
    high: int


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
        self._duplicates = scratch.new_name()
        self.source_rows = self.target_rows = 0

    def run(self, file: Path) -> RowsResult:
        """Match the rows, write the differing ones to `file`, and return the counts."""
        scratch = self._scratch
        has_null = " or ".join(f"{key} is null" for key in self._keys)
        count_query = f"select count(*), count(*) filter ({has_null})"
        source, _ = scratch.row(f"{count_query} from {self._side_subquery('source', 'true')}")
        target, target_nulls = scratch.row(f"{count_query} from {self._side_subquery('target', 'true')}")
        self.source_rows = source + self._sides.equal
        self.target_rows = target + self._sides.equal
        self._find_differences()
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

    def _find_differences(self) -> None:
        """Fill the tables of differences and of duplicate keys, one slice of the keys at a time."""
        scratch = self._scratch
        # The filter `false` selects no rows, so these two statements create empty tables.
        scratch.run(
            f"create table {self._differences} as {self._differing_rows('false', skip_duplicates=False)}"
        )
        scratch.run(f"create table {self._duplicates} as {self._duplicate_keys('false')}")
        ranges = self._key_ranges()
        slices = self._slices(ranges)
        is_unique = bool(ranges) and all(map(self._is_unique, ranges))
        for done, key_filter in enumerate(slices):
            scratch.progress.set_share_done(done / len(slices))
            duplicate_count = 0
            if not is_unique:
                (duplicate_count,) = scratch.row(
                    f"insert into {self._duplicates} {self._duplicate_keys(key_filter)}"
                )
            differing_rows = self._differing_rows(key_filter, skip_duplicates=duplicate_count > 0)
            scratch.run(f"insert into {self._differences} {differing_rows}")
            if duplicate_count:
                scratch.run(
                    f"insert into {self._differences} by name {self._unpaired_duplicates(key_filter)}"
                )

    def _side_subquery(self, role: str, key_filter: str) -> str:
        """Return one side's rows in a slice. After an outer join, `here` is NULL for a missing row."""
        keys = self._pairs[: self._layout.key_width]
        values = self._formulas([_comparable(f"k{n}", pair, n, role) for n, pair in enumerate(keys)])
        clauses = f"from {getattr(self._sides, role)} where {key_filter}"
        return f"({values.query(['true as here', '*'], clauses)})"

    def _formulas(self, formulas: list[Formula]) -> Formulas:
        return Formulas(formulas, rows=max(self.source_rows, self.target_rows) - self._sides.equal)

    def _same_key(self, one: str, other: str) -> str:
        return " and ".join(f"{one}.{key} is not distinct from {other}.{key}" for key in self._keys)

    def _duplicate_keys(self, key_filter: str) -> str:
        """Return a query for the keys that several rows of one side have."""
        keys = ", ".join(self._keys)
        return f"""select {keys}, sum(s)::bigint as s, count(*) - sum(s)::bigint as t from (
            select {keys}, 1::tinyint as s from {self._side_subquery("source", key_filter)} union all
            select {keys}, 0::tinyint from {self._side_subquery("target", key_filter)}
        ) group by {keys} having sum(s) > 1 or count(*) - sum(s) > 1"""

    def _differing_rows(self, key_filter: str, *, skip_duplicates: bool) -> str:
        """Return a query for the rows that differ. `skip_duplicates` leaves out duplicate keys."""
        source = self._side_subquery("source", key_filter)
        target = self._side_subquery("target", key_filter)
        if skip_duplicates:
            source, target = (
                f"(select x.* from {side} x anti join {self._duplicates} d on {self._same_key('x', 'd')})"
                for side in (source, target)
            )
        differs = self._formulas([_difference(f"d{n}", pair, n) for n, pair in self._value_pairs])
        columns = [
            "s.here as s, t.here as t",
            *(f"if(s.here, s.{key}, t.{key}) as {key}" for key in self._keys),
            *(f"s.c{n} as s{n}, t.c{n} as t{n}" for n in range(len(self._pairs))),
        ]
        join = f"{'left' if self._contained else 'full'} join {target} t on {self._same_key('s', 't')}"
        wanted = " or ".join(["s.here is null or t.here is null", *differs.conditions()])
        return differs.query(columns, f"from {source} s {join} where {wanted}", only_if="s.here and t.here")

    def _unpaired_duplicates(self, key_filter: str) -> str:
        """Return a query for the rows with a duplicate key that have no equal row on the other side."""
        sides = []
        for role in ("source", "target"):
            columns = [
                f"true as {role[0]}",
                *(f"x.{key}" for key in self._keys),
                *(f"c{n} as {role[0]}{n}" for n in range(len(self._pairs))),
            ]
            common = self._formulas([_comparable(f"f{n}", pair, n, role) for n, pair in self._value_pairs])
            with_duplicate_key = f"semi join {self._duplicates} d on {self._same_key('x', 'd')}"
            subquery = self._side_subquery(role, key_filter)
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

    def _key_ranges(self) -> list[_KeyRange]:
        """Return the key's range on each side. The list is empty unless the key begins with an integer."""
        first = self._pairs[0]
        if first.leniency or not {first.source.type, first.target.type} <= _INTEGERS:
            return []
        ranges = []
        for relation in (self._sides.source, self._sides.target):
            rows, low, high = self._scratch.row(f"select count(*), min(c0), max(c0) from {relation}")
            ranges.append(_KeyRange(relation, rows, low, high))
        return ranges if all(key_range.low is not None for key_range in ranges) else []

    def _is_unique(self, key_range: _KeyRange) -> bool:
        """Return True if the key is proved to be unique, and False if that is not known.

        The proof uses one bit for each integer, which costs far less than grouping.
        """
        relation, rows, low, high = key_range
        # The bitmap must stay small, and the keys must fit in a BIGINT.
        if high - low > min(_MOST_BITS, 64 * rows) or max(-low, high) >= 2**63:
            return False
        bits = f"bitstring_agg(c0::bigint, {low}::bigint, {high}::bigint)"
        return self._scratch.row(f"select bit_count({bits}) from {relation}") == (rows,)

    def _slices(self, ranges: list[_KeyRange]) -> list[str]:
        """Return conditions that cut the key into ranges.

        The ranges are small if the rows are in the key's order. Otherwise there are few of them,
        because each one scans all the rows.
        """
        cells = max((key_range.rows for key_range in ranges), default=0) * len(self._pairs)
        slice_count = cells // _SLICE_CELLS + 1
        if slice_count > 1 and not all(self._is_in_order(key_range, slice_count) for key_range in ranges):
            slice_count = cells // (_SLICE_CELLS * _LARGE_SLICE_FACTOR) + 1
            if slice_count > _MOST_SCANS:
                return ["true"]
        if slice_count == 1:
            return ["true"]
        _, _, low, high = ranges[0]
        bounds = [low + (high - low) * n // slice_count for n in range(1, slice_count)]
        middle = [f"c0 >= {start} and c0 < {end}" for start, end in pairwise(bounds)]
        return ["c0 is null", f"c0 < {bounds[0]}", *middle, f"c0 >= {bounds[-1]}"]

    def _is_in_order(self, key_range: _KeyRange, slices: int) -> bool:
        """Return whether the rows are stored roughly in the key's order.

        They are if 90% of neighbouring keys differ by at most a tenth of a slice's width. A strict test of
        order would fail, because the sample may come from several parts of the table.
        """
        sample = f"(select c0::hugeint as c0 from {key_range.relation} limit {_SAMPLE_ROWS})"
        steps = f"(select abs(c0 - lag(c0) over ()) as step from {sample})"
        (step,) = self._scratch.row(f"select quantile_disc(step, 0.9) from {steps}")
        return step is not None and step * 10 * slices <= key_range.high - key_range.low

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
    if (pair.source.kind, pair.source.type) == (pair.target.kind, pair.target.type):
        # The conversions are slow, so they run only for the values that are not identical.
        return f"case when {source} is not distinct from {target} then false else {test} end"
    return test
