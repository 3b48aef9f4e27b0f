"""Computes the aggregates, such as sums and counts, of one side of a comparison.

The side's own database computes an aggregate if it is sure to give the same answer as the scratch database.
"""

import sys
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal

from dawnline.core.tasks.compare import float_sums
from dawnline.core.tasks.compare.columns import NUMBERS, ColumnKind, CompareError, TableColumn
from dawnline.core.tasks.compare.conversions import Conversion
from dawnline.core.tasks.compare.exact_totals import exact_totals
from dawnline.core.tasks.compare.float_sums import Sum
from dawnline.core.tasks.compare.sides.side import AggregateFunction, Side

_SAFE_DIGITS = 26  # DuckDB's sum has 38 digits, so 10^12 values of 26 digits cannot overflow it.
_COLUMNS_IN_COPY = 20
_MOST_COPIED_CELLS = 10_000_000


@dataclass(frozen=True, slots=True)
class AggregateRequest:
    """One aggregate that a metric needs from a side."""

    function: AggregateFunction
    column: TableColumn
    expression: str | None = None  # SQL to aggregate, with c0 for the column; None to use its numbers
    lenient: bool = False  # The expression makes some values equal that differ in the side's database.
    other_float_type: str | None = None  # FLOAT or DOUBLE, if the other side's column has that type

    @property
    def float_type(self) -> str | None:
        """Return FLOAT or DOUBLE if the values are read as floats."""
        if self.expression is not None:
            return None
        if self.column.kind is ColumnKind.FLOATING:
            return "DOUBLE" if self.other_float_type == "DOUBLE" else self.column.type
        return self.other_float_type if self.column.is_text else None

    @property
    def is_float_sum(self) -> bool:
        return self.function == "sum" and self.float_type is not None


class SideAggregates:
    """Holds the aggregates of one side. Creating it reads the side.

    A sum of floats is in `float_sums`, and every other result is in `values`.
    """

    def __init__(self, side: Side, rows: int, requests: Sequence[AggregateRequest]) -> None:
        self.role = side.role
        self.rows = rows
        self.values: dict[AggregateRequest, str | None] = {}
        self.float_sums: dict[AggregateRequest, Sum] = {}
        self._side = side
        self._scratch = side.scratch
        self._loaded: dict[TableColumn, str] = {}
        float_sum_requests = [request for request in dict.fromkeys(requests) if request.is_float_sum]
        # An accurate sum of floats needs their count, minimum and maximum first.
        supporting_requests = [
            replace(request, function=each)
            for request in float_sum_requests
            for each in ("count", "min", "max")
        ]
        all_requests = dict.fromkeys([*requests, *supporting_requests])
        self._aggregate([request for request in all_requests if not request.is_float_sum])
        self._sum_floats(float_sum_requests)

    def decimal_sum(self, request: AggregateRequest) -> Decimal | None:
        """Write each float as a decimal, such as 0.1, and return the exact sum of those. This is slow."""
        conversion = Conversion("c0", TableColumn.of_type("", str(request.float_type)), self.role)
        relation = f"(select {self._number_sql(request)} as c0 from {self._relation(request.column)})"
        total = exact_totals(self._scratch, conversion, relation).sum
        if total is not None and total.is_finite() and total.copy_abs() > sys.float_info.max:
            return Decimal("Infinity").copy_sign(total)
        return total

    def _aggregate(self, requests: list[AggregateRequest]) -> None:
        on_side = [request for request in requests if self._is_computed_by_side(request)]
        if on_side:
            relation, columns = self._side.compute_aggregates(
                [(request.function, request.column) for request in on_side]
            )
            for position, (request, column) in enumerate(zip(on_side, columns, strict=True)):
                if request.expression and request.function != "count":
                    value = Conversion(request.expression, column, "").shown()
                elif request.float_type and request.function != "count":
                    value = f"dl_float_text(c0::{request.float_type})"
                else:
                    value = Conversion("c0", column, "").text()
                result_cell = f"(select c{position} as c0 from {relation})"
                (self.values[request],) = self._scratch.row(f"select {value} from {result_cell}")
        local_requests = [request for request in requests if not self._is_computed_by_side(request)]
        self._load([request.column for request in local_requests])
        # Requests that differ only in their function form a group. "count" is only a placeholder here.
        groups = defaultdict(list)
        for request in local_requests:
            groups[replace(request, function="count")].append(request)
        for group in groups.values():
            self._aggregate_locally(group)

    def _is_computed_by_side(self, request: AggregateRequest) -> bool:
        """Return whether the side's own database computes the aggregate."""
        is_plain = request.column.kind in NUMBERS if request.expression is None else not request.lenient
        # Text that is converted to another type may turn out to be blank, and is then not counted.
        is_text = request.column.kind in (ColumnKind.TEXT, ColumnKind.MIXED)
        is_converted = is_text and request.expression not in ("c0", "c0::varchar")
        return is_plain and not is_converted and self._side.can_aggregate(request.function, request.column)

    def _aggregate_locally(self, requests: list[AggregateRequest]) -> None:
        """Compute aggregates that differ only in their functions, with one query."""
        first = requests[0]
        relation = self._relation(first.column)
        has_sum = any(request.function == "sum" for request in requests)
        value = first.expression or self._number_sql(first, for_sum=has_sum)
        if value is None:
            totals = exact_totals(self._scratch, Conversion("c0", first.column, self.role), relation)
            for request in requests:
                found = (
                    totals.value_count if request.function == "count" else getattr(totals, request.function)
                )
                self.values[request] = None if found is None else str(found)
            return
        texts = []
        for request in requests:
            aggregate = f"{request.function}(v)"
            if request.float_type and request.function != "count":
                texts.append(f"dl_float_text({aggregate})")
            elif request.column.kind is ColumnKind.DATETIME and request.function != "count":
                texts.append(Conversion(aggregate, request.column, "").shown())
            else:
                texts.append(f"{aggregate}::varchar")
        row = self._scratch.row(f"select {', '.join(texts)} from (select {value} as v from {relation})")
        self.values.update(zip(requests, row, strict=True))

    def _sum_floats(self, requests: list[AggregateRequest]) -> None:
        """Compute the sums of floats. The count, minimum and maximum of each must be known already."""
        limits: dict[AggregateRequest, tuple[int, float]] = {}  # the count, and the largest absolute value
        for request in requests:
            count = int(self.values[replace(request, function="count")] or 0)
            extremes = [
                abs(float(self.values[replace(request, function=end)] or 0)) for end in ("max", "min")
            ]
            if count and float_sums.can_split(count, sum(extremes)):
                limits[request] = count, max(extremes)
            else:
                total = self.decimal_sum(request) if count else None
                self.values[request] = None if total is None else str(total)
        aggregates = {request: float_sums.aggregates_for(*limit) for request, limit in limits.items()}
        on_side = [request for request in aggregates if self._is_computed_by_side(request)]
        wanted = [(sql, request.column) for request in on_side for sql in aggregates[request]]
        from_side = iter(self._side.aggregate_doubles(wanted) if wanted else ())
        for request, queries in aggregates.items():
            if request in on_side:
                results = [next(from_side) for _ in queries]
            else:
                select = ", ".join(sql.format(x="v") for sql in queries)
                relation = self._relation(request.column)
                doubles = f"(select ({self._number_sql(request)})::double as v from {relation})"
                results = list(self._scratch.row(f"select {select} from {doubles}"))
            self.float_sums[request] = float_sums.sum_from(results, *limits[request], str(request.float_type))

    def _number_sql(self, request: AggregateRequest, *, for_sum: bool = False) -> str | None:
        """Return SQL for the column's numbers, or None if no type of DuckDB's can hold them exactly."""
        column = request.column
        conversion = Conversion("c0", column, self.role)
        if request.float_type:
            return conversion.floating(request.float_type)
        if column.kind is ColumnKind.EXACT:
            return None if for_sum and self._may_overflow(column) else "c0"
        if column.kind in (ColumnKind.BOOLEAN, ColumnKind.ONLY_NULL):
            return "c0::integer"
        if not (column.is_text or column.kind is ColumnKind.NUMERAL):
            raise CompareError(
                f"the {self.role}'s column {column.name} is {column.declared}, which has no sum"
            )
        type = conversion.decimal_type(self._scratch, self._relation(column), for_sum=for_sum)
        return None if type in (None, "DOUBLE") else f"({conversion.numeral()})::{type}"

    def _may_overflow(self, column: TableColumn) -> bool:
        """Return whether DuckDB's sum of this integer or decimal column may overflow or be rounded."""
        if column.type == "UHUGEINT":  # DuckDB adds these as doubles.
            return True
        whole, scale = column.digits
        if whole + scale <= _SAFE_DIGITS:
            return False
        ends = self._scratch.row(f"select min(c0), max(c0), count(c0) from {self._relation(column)}")
        least, greatest, count = (abs(float(each or 0)) for each in ends)
        return bool(max(least, greatest) * count * 10**scale >= 0.99e38)  # The sum has at most 38 digits.

    def _relation(self, column: TableColumn) -> str:
        """Return a relation of the scratch database that has this column as c0."""
        self._load([column])
        return self._loaded[column]

    def _load(self, columns: Sequence[TableColumn]) -> None:
        if new := [column for column in dict.fromkeys(columns) if column not in self._loaded]:
            relation = self._side.load(new)
            relations = [relation] * len(new)
            if len(new) > _COLUMNS_IN_COPY and self.rows * len(new) <= _MOST_COPIED_CELLS:
                relations = self._narrow_copies(relation, len(new))
            for position, column in enumerate(new):
                self._loaded[column] = f"(select x.c{position} as c0 from {relations[position]} x)"

    def _narrow_copies(self, relation: str, width: int) -> list[str]:
        """Copy a wide relation into tables of a few columns. Return the table of each column.

        Each column gets its own queries, and DuckDB plans all the columns of a relation for every query.
        """
        whole = self._scratch.new_name()
        self._scratch.run(f"create table {whole} as from {relation}")
        tables = []
        for start in range(0, width, _COLUMNS_IN_COPY):
            names = [f"c{n}" for n in range(start, min(start + _COLUMNS_IN_COPY, width))]
            table = self._scratch.new_name()
            self._scratch.run(f"create table {table} as select {', '.join(names)} from {whole}")
            tables += [table] * len(names)
        self._scratch.run(f"drop table {whole}")
        return tables
