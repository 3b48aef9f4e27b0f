"""Matches the two sides' rows by key, on the workbench, and writes out those that differ."""

from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from dawnline.core.project.compare_definitions import Mode, RowsRule
from dawnline.core.tasks.compare.columns import Kind, literal, quoted
from dawnline.core.tasks.compare.differences import headings
from dawnline.core.tasks.compare.pairing import Layout, Pair
from dawnline.core.tasks.compare.readings import Reading
from dawnline.core.tasks.compare.report import DuplicateKey, RowsResult
from dawnline.core.tasks.compare.sides.side import Narrowed
from dawnline.core.tasks.compare.thresholds import allows
from dawnline.core.tasks.compare.workbench import Workbench

_INTEGERS = {f"{sign}{name}" for sign in ("", "U") for name in ("TINYINT", "SMALLINT", "INTEGER", "BIGINT")}
_SLICE_CELLS = 6_000_000  # a join of this many is quickest
_WIDER = 4  # one of this many times more still stays in memory
_MOST_READINGS = 4  # beyond which spilling is cheaper
_MOST_BITS = 2**28  # 32 MB for each thread
_SAMPLE_ROWS = 100_000
_DUPLICATES_SHOWN = 20
_CELLS_IN_GROUP = 400_000  # of the Parquet file, which is written and paged a group at a time


class _Span(NamedTuple):
    """A side, and the range of its key's first column."""

    relation: str
    rows: int
    low: int
    high: int


class RowMatcher:
    """Each side is seen as k0, k1... (its key's forms) and c0, c1... (its values, the key's first)."""

    def __init__(self, workbench: Workbench, rule: RowsRule, layout: Layout, sides: Narrowed) -> None:
        self._bench, self._rule, self._layout, self._sides = workbench, rule, layout, sides
        self._pairs, self._keys = layout.pairs, [f"k{n}" for n in range(layout.key)]
        self._values = list(enumerate(self._pairs))[layout.key :]
        self._contained = rule.mode is Mode.CONTAINED
        self._differences, self._duplicates = workbench.new_name(), workbench.new_name()
        self.source_rows = self.target_rows = 0

    def run(self, file: Path) -> RowsResult:
        bench, keys = self._bench, ", ".join(self._keys)
        has_null = " or ".join(f"{key} is null" for key in self._keys)
        (source, _), (target, target_nulls) = (
            bench.row(f"select count(*), count(*) filter ({has_null}) from {self._side(role, 'true')}")
            for role in ("source", "target")
        )
        self.source_rows, self.target_rows = source + self._sides.equal, target + self._sides.equal
        bench.run(f"create table {self._differences} as {self._joined('false', unique=False)}")
        bench.run(f"create table {self._duplicates} as {self._shared_keys('false')}")
        spans = self._spans()
        slices, is_unique = self._slices(spans), spans and all(map(self._is_unique, spans))
        for done, within in enumerate(slices):
            bench.progress.reach(done / len(slices))
            shared = 0
            if not is_unique:
                (shared,) = bench.row(f"insert into {self._duplicates} {self._shared_keys(within)}")
            bench.run(f"insert into {self._differences} {self._joined(within, unique=shared > 0)}")
            if shared:
                bench.run(f"insert into {self._differences} by name {self._unpaired(within)}")
        only_source, changed, unmatched_nulls, *by_column = bench.row(
            f"""select count(*) filter (t is null), count(*) filter (s and t),
            count(*) filter (t is null and ({has_null}))
            {"".join(f", count(*) filter (d{n})" for n, _ in self._values)} from {self._differences}"""
        )
        equal = self.source_rows - only_source - changed
        only_target = self.target_rows - changed - equal
        difference = only_source + changed + (0 if self._contained else only_target)
        bench.progress.begin(f"writing {difference:,} differences")
        self._write(file)
        counts = {pair.source.name: n for (_, pair), n in zip(self._values, by_column, strict=True) if n}
        return RowsResult(
            only_source=only_source,
            only_target=only_target,
            changed=changed,
            equal=equal,
            duplicate_keys=bench.row(f"select count(*) from {self._duplicates}")[0],
            null_keys=target_nulls + unmatched_nulls if self._rule.key else 0,
            by_column=dict(sorted(counts.items(), key=lambda item: -item[1])),
            passed=allows(self._rule.within, difference, self.source_rows) and not self._layout.only_source,
            difference=difference,
            within=str(self._rule.within),
            mode=self._rule.mode,
            key=[pair.source.name for pair in self._pairs[: self._layout.key]],
            columns=[pair.source.name for _, pair in self._values],
            only_source_columns=self._layout.only_source,
            only_target_columns=self._layout.only_target,
            duplicates=self._first_duplicates(keys),
        )

    def _side(self, role: str, within: str) -> str:
        keys = self._pairs[: self._layout.key]
        forms = (f"{getattr(pair.forms(f'c{n}', f'c{n}'), role)} as k{n}" for n, pair in enumerate(keys))
        return (
            f"(select true as here, {', '.join(forms)}, * from {getattr(self._sides, role)} where {within})"
        )

    def _same_key(self, one: str, other: str) -> str:
        return " and ".join(f"{one}.{key} is not distinct from {other}.{key}" for key in self._keys)

    def _shared_keys(self, within: str) -> str:
        """Those that several rows of one side have."""
        keys = ", ".join(self._keys)
        return f"""select {keys}, sum(s)::bigint as s, count(*) - sum(s)::bigint as t from (
            select {keys}, 1::tinyint as s from {self._side("source", within)} union all
            select {keys}, 0::tinyint from {self._side("target", within)}
        ) group by {keys} having sum(s) > 1 or count(*) - sum(s) > 1"""

    def _joined(self, within: str, *, unique: bool) -> str:
        """With `unique`, it leaves out the rows that share a key."""
        source, target = self._side("source", within), self._side("target", within)
        if unique:
            source, target = (
                f"(select x.* from {side} x anti join {self._duplicates} d on {self._same_key('x', 'd')})"
                for side in (source, target)
            )
        differs = {n: _differs(pair, f"s.c{n}", f"t.c{n}") for n, pair in self._values}
        columns = [
            "s.here as s, t.here as t",
            *(f"if(s.here, s.{key}, t.{key}) as {key}" for key in self._keys),
            *(f"s.c{n} as s{n}, t.c{n} as t{n}" for n in range(len(self._pairs))),
            *(f"if(s.here and t.here, {test}, false) as d{n}" for n, test in differs.items()),
        ]
        join = f"{'left' if self._contained else 'full'} join {target} t on {self._same_key('s', 't')}"
        wanted = " or ".join(["s.here is null or t.here is null", *differs.values()])
        return f"select {', '.join(columns)} from {source} s {join} where {wanted}"

    def _unpaired(self, within: str) -> str:
        """Among rows that share a key, those that are left when the equal ones have paired off."""
        sides = []
        for role in ("source", "target"):
            columns = [
                f"true as {role[0]}",
                *(f"x.{key}" for key in self._keys),
                *(f"c{n} as {role[0]}{n}" for n in range(len(self._pairs))),
                *(f"{getattr(pair.forms(f'c{n}', f'c{n}'), role)} as f{n}" for n, pair in self._values),
            ]
            shared = f"semi join {self._duplicates} d on {self._same_key('x', 'd')}"
            sides.append(f"select {', '.join(columns)} from {self._side(role, within)} x {shared}")
        forms = [f"f{n}" for n, _ in self._values]
        alike = f"partition by {', '.join([*self._keys, *forms])}"
        # The source's rows come first among those that are alike, then the target's.
        return f"""select * exclude ({", ".join([*forms, "nth", "sources", "targets"])}) from (
            select *, row_number() over ({alike} order by s nulls last) as nth,
                count(s) over ({alike}) as sources, count(t) over ({alike}) as targets
            from ({" union all by name ".join(sides)})
        ) where if(s, nth > targets, {not self._contained} and nth > 2 * sources)"""

    def _spans(self) -> list[_Span]:
        """Of both sides, or of none unless the key begins with an integer that stands for itself."""
        first, spans = self._pairs[0], []
        if first.leniency or not {first.source.type, first.target.type} <= _INTEGERS:
            return []
        for relation in (self._sides.source, self._sides.target):
            spans.append(
                _Span(relation, *self._bench.row(f"select count(*), min(c0), max(c0) from {relation}"))
            )
        return spans if all(span.low is not None for span in spans) else []

    def _is_unique(self, span: _Span) -> bool:
        """Proved by one bit for each integer, which costs far less than grouping. False if it is unknown."""
        relation, rows, low, high = span
        if high - low > min(_MOST_BITS, 64 * rows) or max(-low, high) >= 2**63:
            return False
        bits = f"bitstring_agg(c0::bigint, {low}::bigint, {high}::bigint)"
        return self._bench.row(f"select bit_count({bits}) from {relation}") == (rows,)

    def _slices(self, spans: list[_Span]) -> list[str]:
        """Ranges of the key: small if the rows lie in its order, or else few, as each reads them all."""
        cells = max((span.rows for span in spans), default=0) * len(self._pairs)
        number = cells // _SLICE_CELLS + 1
        if number > 1 and not all(self._is_in_order(span, number) for span in spans):
            number = cells // (_SLICE_CELLS * _WIDER) + 1
            if number > _MOST_READINGS:
                return ["true"]
        if number == 1:
            return ["true"]
        _, _, low, high = spans[0]
        bounds = [low + (high - low) * n // number for n in range(1, number)]
        middle = [f"c0 >= {start} and c0 < {end}" for start, end in pairwise(bounds)]
        return ["c0 is null", f"c0 < {bounds[0]}", *middle, f"c0 >= {bounds[-1]}"]

    def _is_in_order(self, span: _Span, slices: int) -> bool:
        """By the steps between neighbours, since the sample may come from several places."""
        sample = f"(select c0::hugeint as c0 from {span.relation} limit {_SAMPLE_ROWS})"
        steps = f"(select abs(c0 - lag(c0) over ()) as step from {sample})"
        (step,) = self._bench.row(f"select quantile_disc(step, 0.9) from {steps}")
        return step is not None and step * 10 * slices <= span.high - span.low

    def _write(self, file: Path) -> None:
        shown = [
            (Reading(f"s{n}", pair.source, "").shown(), Reading(f"t{n}", pair.target, "").shown())
            for n, pair in enumerate(self._pairs)
        ]
        names = [pair.source.name for pair in self._pairs]
        changed = ", ".join(f"if(d{n}, {literal(names[n])}, null)" for n, _ in self._values)
        cells = [
            "case when t is null then 'only_source' when s is null then 'only_target' else 'changed' end",
            f"list_filter([{changed}]::varchar[], lambda name: name is not null)",
            *(f"if(s, {source}, {target})" for source, target in shown[: self._layout.key]),
            *(cell for two in shown[self._layout.key :] for cell in two),
        ]
        titles = headings(names[: self._layout.key], names[self._layout.key :])
        select = ", ".join(
            f"{cell} as {quoted(title or ' ')}" for cell, title in zip(cells, titles, strict=True)
        )
        order = ", ".join(f"x.{key}" for key in [*self._keys, "s"])
        self._bench.run(
            f"""copy (select {select} from (from {self._differences} x order by {order}))
            to {literal(str(file))} (format parquet, preserve_order true,
            row_group_size {max(2048, _CELLS_IN_GROUP // len(cells))})"""
        )

    def _first_duplicates(self, keys: str) -> list[DuplicateKey]:
        texts = ", ".join(f"left({key}::varchar, 200)" for key in self._keys)
        found = self._bench.run(
            f"select [{texts}], s, t from {self._duplicates} order by {keys} limit {_DUPLICATES_SHOWN}"
        )
        return [DuplicateKey(*row) for row in found]


def _differs(pair: Pair, source: str, target: str) -> str:
    forms = pair.forms(source, target)
    test = f"({forms.source}) is distinct from ({forms.target})"
    if Kind.JSON in (pair.source.kind, pair.target.kind) and (pair.source.is_text or pair.target.is_text):
        return f"case when {source}::varchar = {target}::varchar then false else {test} end"
    if (pair.source.kind, pair.source.type) == (pair.target.kind, pair.target.type):
        # The forms cost more, and then need be worked out only for a few.
        return f"case when {source} is not distinct from {target} then false else {test} end"
    return test
