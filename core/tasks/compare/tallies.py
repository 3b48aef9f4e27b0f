"""One side's aggregates. The side works them out itself if its answer is sure to be the workbench's."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal

from dawnline.core.tasks.compare import float_sums
from dawnline.core.tasks.compare.columns import NUMBERS, Column, CompareError, Kind
from dawnline.core.tasks.compare.exact_totals import exact_totals
from dawnline.core.tasks.compare.float_sums import Sum
from dawnline.core.tasks.compare.readings import Reading
from dawnline.core.tasks.compare.sides.side import Function, Side

_SAFE_DIGITS = 26  # DuckDB's sum has 38 digits, so it holds 10^12 values of this many.


@dataclass(frozen=True, slots=True)
class Need:
    function: Function
    column: Column
    form: str | None = None  # what is aggregated, as SQL over c0; None for the column's numbers
    lenient: bool = False  # the form makes values alike that the side tells apart
    floats: str | None = None  # the type that text takes, if the other side has floats

    @property
    def float_type(self) -> str | None:
        """Return FLOAT or DOUBLE if the values are read as floats."""
        if self.form is not None:
            return None
        if self.column.kind is Kind.FLOATING:
            return "DOUBLE" if self.floats == "DOUBLE" else self.column.type
        return self.floats if self.column.is_text else None


class Tally:
    """Creating one reads the side. A sum of floats is in `float_sums`, and all else is in `values`."""

    def __init__(self, side: Side, rows: int, needs: Sequence[Need]) -> None:
        self.role = side.role
        self.rows = rows
        self.values: dict[Need, str | None] = {}
        self.float_sums: dict[Need, Sum] = {}
        self._side = side
        self._workbench = side.workbench
        self._loaded: dict[Column, str] = {}
        sums = [need for need in dict.fromkeys(needs) if need.function == "sum" and need.float_type]
        ranges = [replace(need, function=each) for need in sums for each in ("count", "min", "max")]
        self._aggregate([need for need in dict.fromkeys([*needs, *ranges]) if need not in sums])
        self._add_floats(sums)

    def decimal_sum(self, need: Need) -> Decimal | None:
        """Return the exact sum of the decimals that the floats stand for. This is slow."""
        floats = Reading("c0", Column.carried_as("", str(need.float_type)), self.role)
        relation = f"(select {self._number(need)} as c0 from {self._relation(need.column)})"
        total = exact_totals(self._workbench, floats, relation).sum
        if total is not None and total.is_finite() and total.copy_abs() > sys.float_info.max:
            return Decimal("Infinity").copy_sign(total)
        return total

    def _aggregate(self, needs: list[Need]) -> None:
        on_side = [need for need in needs if self._is_done_on_side(need)]
        if on_side:
            relation, columns = self._side.summary([(need.function, need.column) for need in on_side])
            for position, (need, column) in enumerate(zip(on_side, columns, strict=True)):
                if need.form and need.function != "count":
                    value = Reading(need.form, column, "").shown()
                elif need.float_type and need.function != "count":
                    value = f"dl_float_text(c0::{need.float_type})"
                else:
                    value = Reading("c0", column, "").text()
                one = f"(select c{position} as c0 from {relation})"
                (self.values[need],) = self._workbench.row(f"select {value} from {one}")
        rest = [need for need in needs if need not in on_side]
        self._load([need.column for need in rest])
        for first in dict.fromkeys(replace(need, function="count") for need in rest):
            self._aggregate_on_workbench([need for need in rest if replace(need, function="count") == first])

    def _is_done_on_side(self, need: Need) -> bool:
        """Text that is read as something else may turn out to be blank, and is then not counted."""
        is_plain = need.column.kind in NUMBERS if need.form is None else not need.lenient
        is_read = need.column.kind in (Kind.TEXT, Kind.MIXED) and need.form not in ("c0", "c0::varchar")
        return is_plain and not is_read and self._side.summarizes(need.function, need.column)

    def _aggregate_on_workbench(self, needs: list[Need]) -> None:
        """The needs differ only in their functions."""
        first = needs[0]
        relation = self._relation(first.column)
        value = first.form or self._number(first, adding=any(need.function == "sum" for need in needs))
        if value is None:
            totals = exact_totals(self._workbench, Reading("c0", first.column, self.role), relation)
            for need in needs:
                found = totals.values if need.function == "count" else getattr(totals, need.function)
                self.values[need] = None if found is None else str(found)
            return
        texts = []
        for need in needs:
            aggregate = f"{need.function}(v)"
            if need.float_type and need.function != "count":
                texts.append(f"dl_float_text({aggregate})")
            elif need.column.kind is Kind.MOMENT and need.function != "count":
                texts.append(Reading(aggregate, need.column, "").shown())
            else:
                texts.append(f"{aggregate}::varchar")
        row = self._workbench.row(f"select {', '.join(texts)} from (select {value} as v from {relation})")
        self.values.update(zip(needs, row, strict=True))

    def _add_floats(self, needs: list[Need]) -> None:
        limits: dict[Need, tuple[int, float]] = {}
        for need in needs:
            count = int(self.values[replace(need, function="count")] or 0)
            ends = [abs(float(self.values[replace(need, function=end)] or 0)) for end in ("max", "min")]
            if count and float_sums.can_split(count, sum(ends)):
                limits[need] = count, max(ends)
            else:
                total = self.decimal_sum(need) if count else None
                self.values[need] = None if total is None else str(total)
        aggregates = {need: float_sums.aggregates_for(*limit) for need, limit in limits.items()}
        on_side = [need for need in aggregates if self._is_done_on_side(need)]
        wanted = [(sql, need.column) for need in on_side for sql in aggregates[need]]
        from_side = iter(self._side.aggregate_doubles(wanted) if wanted else ())
        for need, own in aggregates.items():
            if need in on_side:
                results = [next(from_side) for _ in own]
            else:
                select = ", ".join(sql.format(x="v") for sql in own)
                doubles = f"(select ({self._number(need)})::double as v from {self._relation(need.column)})"
                results = list(self._workbench.row(f"select {select} from {doubles}"))
            self.float_sums[need] = float_sums.sum_from(results, *limits[need], str(need.float_type))

    def _number(self, need: Need, *, adding: bool = False) -> str | None:
        """Return SQL for the column's numbers, or None if no type of DuckDB's can hold them exactly."""
        column = need.column
        reading = Reading("c0", column, self.role)
        if need.float_type:
            return reading.floating(need.float_type)
        if column.kind is Kind.EXACT:
            return None if adding and self._may_overflow(column) else "c0"
        if column.kind in (Kind.BOOLEAN, Kind.NOTHING):
            return "c0::integer"
        if not (column.is_text or column.kind is Kind.NUMERAL):
            raise CompareError(
                f"the {self.role}'s column {column.name} is {column.declared}, which has no sum"
            )
        type = reading.decimal_type(self._workbench, self._relation(column), adding=adding)
        return None if type in (None, "DOUBLE") else f"({reading.numeral()})::{type}"

    def _may_overflow(self, column: Column) -> bool:
        if column.type == "UHUGEINT":  # DuckDB adds these as doubles.
            return True
        whole, scale = column.digits
        if whole + scale <= _SAFE_DIGITS:
            return False
        ends = self._workbench.row(f"select min(c0), max(c0), count(c0) from {self._relation(column)}")
        least, greatest, count = (abs(float(each or 0)) for each in ends)
        return bool(max(least, greatest) * count * 10**scale >= 0.99e38)

    def _relation(self, column: Column) -> str:
        """Return a relation of the workbench that has this column as c0."""
        self._load([column])
        return self._loaded[column]

    def _load(self, columns: Sequence[Column]) -> None:
        if new := [column for column in dict.fromkeys(columns) if column not in self._loaded]:
            relation = self._side.load(new)
            for position, column in enumerate(new):
                self._loaded[column] = f"(select x.c{position} as c0 from {relation} x)"
