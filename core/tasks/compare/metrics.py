"""Decides whether a comparison's `metrics` pass: aggregates of columns, and the values of custom queries."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from fractions import Fraction

from dawnline.core.tasks.compare.aggregates import AggregateRequest, SideAggregates
from dawnline.core.tasks.compare.column_pairs import ColumnPair, find_column
from dawnline.core.tasks.compare.columns import NUMBERS, ColumnKind, CompareError, TableColumn, literal
from dawnline.core.tasks.compare.conversions import Conversion
from dawnline.core.tasks.compare.definition import Aggregate, ColumnMetric, Ignore, SqlMetric
from dawnline.core.tasks.compare.float_sums import Sum
from dawnline.core.tasks.compare.report import Measure
from dawnline.core.tasks.compare.scratch_database import ScratchDatabase
from dawnline.core.tasks.compare.sides.side import AggregateFunction, QueryAnswer, Side
from dawnline.core.tasks.compare.thresholds import Number, measure

# We cannot know how a custom query rounds its floats, so its two values may differ by this share.
# For comparison, adding 0.1 ten million times gives an error six times smaller.
_CUSTOM_ALLOWANCE = Fraction(1, 10**9)
_LARGEST_COUNT = 10**12  # Whole numbers below this must be equal, because they may be counts.
# These are the functions that each aggregate needs from a side. The last one gives its value.
_FUNCTIONS: dict[Aggregate, tuple[AggregateFunction, ...]] = {
    Aggregate.COUNT: ("count",),
    Aggregate.SUM: ("count", "sum"),
    Aggregate.AVG: ("count", "sum"),
    Aggregate.MIN: ("count", "min"),
    Aggregate.MAX: ("count", "max"),
}
_SUM_OR_AVG = {Aggregate.SUM, Aggregate.AVG}
_KINDS_WITHOUT_TYPE = (ColumnKind.UNTYPED, ColumnKind.ONLY_NULL, ColumnKind.MIXED)


@dataclass(frozen=True, slots=True)
class MetricRule:
    """A rule that compares one aggregate of one pair of columns."""

    name: str
    of: Aggregate
    pair: ColumnPair
    metric: ColumnMetric
    is_numeric: bool

    @property
    def may_misorder_numbers(self) -> bool:
        """Return whether it takes the least or greatest text of a column that may hold some numbers."""
        return _may_hold_numbers(self.pair) and not self.is_numeric and self.of is not Aggregate.COUNT

    def requests(self, role: str) -> dict[AggregateFunction, AggregateRequest]:
        """Return the aggregates that this rule needs from one side."""
        pair = self.pair
        column, other = (pair.source, pair.target) if role == "source" else (pair.target, pair.source)
        functions = _FUNCTIONS[self.of]
        if self.is_numeric:
            float_type = other.type if other.kind is ColumnKind.FLOATING else None
            return {each: AggregateRequest(each, column, other_float_type=float_type) for each in functions}
        expression = getattr(pair.comparable("c0", "c0"), role)
        return {each: AggregateRequest(each, column, expression, bool(pair.leniency)) for each in functions}


def rules_of(
    metric: ColumnMetric, source: Side, target: Side, target_columns: Mapping[str, TableColumn]
) -> Iterator[MetricRule]:
    """Yield a rule for each column and aggregate. `target_columns` is keyed by the source's names."""
    if metric.column:
        column = find_column(metric.column, source.columns, "source")
        other = target_columns.get(column.name) if metric.target is None else None
        named = [(column, other or find_column(metric.target or column.name, target.columns, "target"))]
    else:
        named = [
            (column, target_columns[column.name])
            for column in source.columns
            if column.name in target_columns
        ]
    sources = source.with_actual_types([column for column, _ in named])
    targets = target.with_actual_types([column for _, column in named])
    pairs = [
        ColumnPair(*columns, metric.leniency, is_column_leniency=True)
        for columns in zip(sources, targets, strict=True)
    ]
    if not metric.column:
        pairs = list(filter(_is_numeric, pairs))
    if not pairs:
        raise CompareError(
            "a metric has no 'column', and the sides share no column that is known to be numeric"
        )
    for pair in pairs:
        pair.check_types()
        is_numeric = _is_read_as_numbers(pair, metric, source, target)
        for of in metric.of:
            yield MetricRule(metric.name or f"{of}({pair.source.name})", of, pair, metric, is_numeric)


def _is_read_as_numbers(pair: ColumnPair, metric: ColumnMetric, source: Side, target: Side) -> bool:
    """Return whether to read the values as numbers. As text, 9 would be greater than 10."""
    kinds = {pair.source.kind, pair.target.kind}
    if _SUM_OR_AVG.intersection(metric.of) or (kinds & set(NUMBERS) and ColumnKind.TEXT not in kinds):
        return True
    if metric.of == (Aggregate.COUNT,) or not _may_hold_numbers(pair):
        return False
    return all(
        Conversion("c0", column, side.role).holds_only_numbers(side.scratch, side.load([column]))
        for side, column in ((source, pair.source), (target, pair.target))
        if column.is_text
    )


def _may_hold_numbers(pair: ColumnPair) -> bool:
    """Return whether the two columns may hold numbers, even if one or both hold them as text."""
    kinds = {pair.source.kind, pair.target.kind}
    if kinds == {ColumnKind.UNTYPED}:
        return True
    has_numbers = not kinds.isdisjoint((*NUMBERS, ColumnKind.MIXED))
    return has_numbers and kinds <= {*NUMBERS, *_KINDS_WITHOUT_TYPE, ColumnKind.TEXT}


def _is_numeric(pair: ColumnPair) -> bool:
    """Return whether one column has a numeric type, and the other is numeric too or has no fixed type."""
    kinds = {pair.source.kind, pair.target.kind}
    return kinds <= {*NUMBERS, *_KINDS_WITHOUT_TYPE} and not kinds.isdisjoint(NUMBERS)


def judge(rule: MetricRule, both_sides: Sequence[SideAggregates]) -> Measure:
    """Compare the two sides' aggregates. The source's come first."""
    metric = rule.metric
    if rule.of in _SUM_OR_AVG and any(
        rule.requests(each.role)["sum"] in each.float_sums for each in both_sides
    ):
        return _judge_float_sums(rule, both_sides)
    if not rule.is_numeric and rule.of is not Aggregate.COUNT:
        function = _FUNCTIONS[rule.of][-1]
        one, other = (each.values[rule.requests(each.role)[function]] for each in both_sides)
        return Measure(rule.name, one, other, None, str(metric.within), one == other)
    source, target = (_value(rule, each) for each in both_sides)
    leniency = replace(metric.leniency, precision=None) if rule.of is Aggregate.COUNT else metric.leniency
    found = measure(rule.name, source, target, metric.within, leniency)
    if rule.of not in _SUM_OR_AVG and found.source == found.target != "NaN":
        return replace(found, passed=True)  # Infinity can truly be the greatest value.
    return found


def _judge_float_sums(rule: MetricRule, both_sides: Sequence[SideAggregates]) -> Measure:
    """Compare sums or averages of floats.

    The quick sums have known error bounds. If the rule passes even when the sums are farthest apart, or
    fails even when they are nearest, that decides. Otherwise the values are added again, exactly and slowly.
    """
    estimates = [_float_sum(rule, each) for each in both_sides]
    allowance = sum((each.allowance for each in estimates if each), Fraction(0))

    def measured(source: Number | None, target: Number | None) -> Measure:
        return measure(rule.name, source, target, rule.metric.within, rule.metric.leniency, allowance)

    shown = measured(*(_value(rule, each) for each in both_sides))
    source, target = estimates
    if source is None or target is None:
        return shown
    direction = 1 if target.value >= source.value else -1  # from the source towards the target
    farthest = measured(source.value - direction * source.error, target.value + direction * target.error)
    if farthest.passed and (shown.passed or not rule.metric.within.is_explicit):
        return replace(shown, passed=True)
    nearest_source = source.value + direction * (source.error + source.decimal_gap)
    nearest_target = target.value - direction * (target.error + target.decimal_gap)
    are_apart = direction * (nearest_target - nearest_source) > 0
    if are_apart and not shown.passed and not measured(nearest_source, nearest_target).passed:
        return shown
    return measured(*(_value(rule, each, exactly=True) for each in both_sides))


def _float_sum(rule: MetricRule, aggregates: SideAggregates) -> Sum | None:
    """Return the sum or the average, unless it is NULL or not finite."""
    if found := aggregates.float_sums.get(rule.requests(aggregates.role)["sum"]):
        return found.divided_by(sum(_counts(rule, aggregates))) if rule.of is Aggregate.AVG else found
    value = _value(rule, aggregates)
    if value is None or (isinstance(value, Decimal) and not value.is_finite()):
        return None
    return Sum(Fraction(value))


def _counts(rule: MetricRule, aggregates: SideAggregates) -> tuple[int, int]:
    """Return the number of values, and the number of NULLs that count as zeros."""
    count = int(aggregates.values[rule.requests(aggregates.role)["count"]] or 0)
    has_zeros = rule.is_numeric and Ignore.NULL_VS_ZERO in rule.metric.leniency.ignore
    nulls = aggregates.rows - count if has_zeros and aggregates.rows else 0
    return count, nulls


def _value(rule: MetricRule, aggregates: SideAggregates, *, exactly: bool = False) -> Number | None:
    """Return one side's value for the rule. With `exactly`, floats are added in the slow, exact way."""
    of = rule.of
    count, nulls = _counts(rule, aggregates)
    if of is Aggregate.COUNT:
        return Decimal(count + nulls)
    request = rule.requests(aggregates.role)[_FUNCTIONS[of][-1]]
    if request not in aggregates.float_sums:
        text = aggregates.values[request]
        value = None if text is None else Decimal(text)
    elif exactly:
        value = aggregates.decimal_sum(request)
    else:
        value = aggregates.float_sums[request].significant_digits()
    if value is None:
        return None
    if of is Aggregate.AVG and value.is_finite():
        return Fraction(value) / (count + nulls)
    if nulls and of not in _SUM_OR_AVG:  # The NULLs count as zeros, so the minimum or maximum may be 0.
        is_negative = not value.is_nan() and value < 0
        if of is Aggregate.MIN:
            return value if is_negative else Decimal(0)
        return Decimal(0) if is_negative else value
    return value


def judge_answers(
    metric: SqlMetric, source: QueryAnswer, target: QueryAnswer, scratch: ScratchDatabase
) -> Measure:
    """Compare the values that the two custom queries gave."""
    columns = [replace(each.column, name=metric.name) for each in (source, target)]
    values = [_answer_sql(source), _answer_sql(target)]
    pair = ColumnPair(columns[0], columns[1], metric.leniency, is_column_leniency=True)
    comparable = pair.comparable(values[0], values[1])
    kinds = {column.kind for column in columns}
    if kinds.isdisjoint(NUMBERS) or ColumnKind.TEXT in kinds:
        (same,) = scratch.row(f"select ({comparable.source}) is not distinct from ({comparable.target})")
        shown = [
            f"({Conversion(sql, column, '').shown()})" if column.kind is ColumnKind.DATETIME else "null"
            for sql, column in zip(values, columns, strict=True)
        ]
        one, other = scratch.row(f"select {', '.join(shown)}")
        return Measure(metric.name, one or source.text, other or target.text, None, str(metric.within), same)
    texts = scratch.row(f"select {', '.join(map(_number_text, values, columns))}")
    one, other = (None if text is None else Decimal(text) for text in texts)
    allowance = _custom_allowance(one, other) if ColumnKind.FLOATING in kinds else Fraction(0)
    return measure(metric.name, one, other, metric.within, metric.leniency, allowance)


def _answer_sql(answer: QueryAnswer) -> str:
    value = "null" if answer.text is None else literal(answer.text)
    return f"{value}::{answer.column.type}"


def _number_text(value: str, column: TableColumn) -> str:
    if column.kind is ColumnKind.FLOATING:
        return f"dl_float_text({value})"
    return f"{value}::integer::varchar" if column.kind is ColumnKind.BOOLEAN else f"{value}::varchar"


def _custom_allowance(source: Decimal | None, target: Decimal | None) -> Fraction:
    """Return how much the floats from two custom queries may differ and still count as equal."""
    if source is None or target is None or not (source.is_finite() and target.is_finite()):
        return Fraction(0)
    if all(abs(each) < _LARGEST_COUNT and each == int(each) for each in (source, target)):
        return Fraction(0)
    return abs(Fraction(source)) * _CUSTOM_ALLOWANCE


def warnings_about(found: Measure, metric: ColumnMetric | SqlMetric) -> Iterator[str]:
    """Explain a result that would surprise a reader."""
    if found.source == found.target and not found.passed and found.difference is None:
        yield (
            f"{found.name} is {found.source} on both sides, which hides the other values; "
            "leave such rows out with 'where', or compare the rows"
        )
    has_difference = found.difference is not None and Decimal(found.difference) != 0
    if isinstance(metric, SqlMetric) and found.passed and has_difference and not metric.within.is_explicit:
        yield (
            f"{found.name} is off by {found.difference}, which is taken to be the rounding of floats; "
            "set 'within' to choose the limit"
        )
