"""Aggregates of columns, and custom queries, on each side."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from fractions import Fraction

from dawnline.core.project.compare_definitions import Aggregate, ColumnMetric, Ignore, SqlMetric
from dawnline.core.tasks.compare.columns import NUMBERS, Column, CompareError, Kind, literal
from dawnline.core.tasks.compare.float_sums import Sum
from dawnline.core.tasks.compare.pairing import Pair, find
from dawnline.core.tasks.compare.readings import Reading
from dawnline.core.tasks.compare.report import Measure
from dawnline.core.tasks.compare.sides.side import Answer, Function, Side
from dawnline.core.tasks.compare.tallies import Need, Tally
from dawnline.core.tasks.compare.thresholds import Number, measure
from dawnline.core.tasks.compare.workbench import Workbench

# The rounding in a custom query's sum is unknown. Adding 0.1 ten million times is off by a sixth of this.
_CUSTOM_ALLOWANCE = Fraction(1, 10**9)
_LARGEST_COUNT = 10**12  # Rounding does not turn a float below this into another whole number.
_FUNCTIONS: dict[Aggregate, tuple[Function, ...]] = {
    Aggregate.COUNT: ("count",),
    Aggregate.SUM: ("count", "sum"),
    Aggregate.AVG: ("count", "sum"),
    Aggregate.MIN: ("count", "min"),
    Aggregate.MAX: ("count", "max"),
}
_ADDING = {Aggregate.SUM, Aggregate.AVG}
_LOOSE = (Kind.UNTYPED, Kind.NOTHING, Kind.MIXED)


@dataclass(frozen=True, slots=True)
class Rule:
    """One aggregate of one pair of columns."""

    name: str
    of: Aggregate
    pair: Pair
    metric: ColumnMetric
    is_numeric: bool

    @property
    def may_misorder_numbers(self) -> bool:
        """Return whether it takes the least or greatest text of a column that may hold some numbers."""
        return _may_hold_numbers(self.pair) and not self.is_numeric and self.of is not Aggregate.COUNT

    def needs(self, role: str) -> dict[Function, Need]:
        pair = self.pair
        column, other = (pair.source, pair.target) if role == "source" else (pair.target, pair.source)
        functions = _FUNCTIONS[self.of]
        if self.is_numeric:
            floats = other.type if other.kind is Kind.FLOATING else None
            return {each: Need(each, column, floats=floats) for each in functions}
        form = getattr(pair.forms("c0", "c0"), role)
        return {each: Need(each, column, form, bool(pair.leniency)) for each in functions}


def rules_of(
    metric: ColumnMetric, source: Side, target: Side, others: Mapping[str, Column]
) -> Iterator[Rule]:
    if metric.column:
        column = find(metric.column, source.columns, "source")
        other = others.get(column.name) if metric.target is None else None
        named = [(column, other or find(metric.target or column.name, target.columns, "target"))]
    else:
        named = [(column, others[column.name]) for column in source.columns if column.name in others]
    mine, theirs = source.settled([c for c, _ in named]), target.settled([c for _, c in named])
    pairs = [Pair(*two, metric.leniency, own=True) for two in zip(mine, theirs, strict=True)]
    if not (metric.column or (pairs := list(filter(_is_numeric, pairs)))):
        raise CompareError(
            "a metric has no 'column', and the sides share no column that is known to be numeric"
        )
    for pair in pairs:
        pair.forms("c0", "c0")  # only to refuse types that cannot be compared
        is_numeric = _is_read_as_numbers(pair, metric, source, target)
        for of in metric.of:
            yield Rule(metric.name or f"{of}({pair.source.name})", of, pair, metric, is_numeric)


def _is_read_as_numbers(pair: Pair, metric: ColumnMetric, source: Side, target: Side) -> bool:
    """As text, 9 would be greater than 10. So text that holds only numbers is read as numbers."""
    kinds = {pair.source.kind, pair.target.kind}
    if _ADDING.intersection(metric.of) or (kinds & set(NUMBERS) and Kind.TEXT not in kinds):
        return True
    if metric.of == (Aggregate.COUNT,) or not _may_hold_numbers(pair):
        return False
    return all(
        Reading("c0", column, side.role).holds_only_numbers(side.workbench, side.load([column]))
        for side, column in ((source, pair.source), (target, pair.target))
        if column.is_text
    )


def _may_hold_numbers(pair: Pair) -> bool:
    kinds = {pair.source.kind, pair.target.kind}
    if kinds == {Kind.UNTYPED}:
        return True
    return kinds <= {*NUMBERS, *_LOOSE, Kind.TEXT} and not kinds.isdisjoint((*NUMBERS, Kind.MIXED))


def _is_numeric(pair: Pair) -> bool:
    kinds = {pair.source.kind, pair.target.kind}
    return kinds <= {*NUMBERS, *_LOOSE} and not kinds.isdisjoint(NUMBERS)


def judge(rule: Rule, tallies: Sequence[Tally]) -> Measure:
    metric = rule.metric
    if rule.of in _ADDING and any(rule.needs(each.role)["sum"] in each.float_sums for each in tallies):
        return _judge_float_sums(rule, tallies)
    if not rule.is_numeric and rule.of is not Aggregate.COUNT:
        function = _FUNCTIONS[rule.of][-1]
        least, other = (each.values[rule.needs(each.role)[function]] for each in tallies)
        return Measure(rule.name, least, other, None, str(metric.within), least == other)
    source, target = (_value(rule, each) for each in tallies)
    leniency = replace(metric.leniency, precision=None) if rule.of is Aggregate.COUNT else metric.leniency
    found = measure(rule.name, source, target, metric.within, leniency)
    if rule.of not in _ADDING and found.source == found.target != "NaN":
        return replace(found, passed=True)  # Infinity can truly be the greatest value.
    return found


def _judge_float_sums(rule: Rule, tallies: Sequence[Tally]) -> Measure:
    """Judge by the quick sums. If their last digits could decide, add the decimals exactly."""
    estimates = [_float_sum(rule, each) for each in tallies]
    allowance = sum((each.allowance for each in estimates if each), Fraction(0))

    def measured(source: Number | None, target: Number | None) -> Measure:
        return measure(rule.name, source, target, rule.metric.within, rule.metric.leniency, allowance)

    shown = measured(*(_value(rule, each) for each in tallies))
    source, target = estimates
    if source is None or target is None:
        return shown
    up = 1 if target.value >= source.value else -1  # This is the direction from the source to the target.
    farthest = measured(source.value - up * source.error, target.value + up * target.error)
    if farthest.passed and (shown.passed or not rule.metric.within.is_explicit):
        return replace(shown, passed=True)
    nearest_source = source.value + up * (source.error + source.decimal_gap)
    nearest_target = target.value - up * (target.error + target.decimal_gap)
    are_apart = up * (nearest_target - nearest_source) > 0
    if are_apart and not shown.passed and not measured(nearest_source, nearest_target).passed:
        return shown
    return measured(*(_value(rule, each, exactly=True) for each in tallies))


def _float_sum(rule: Rule, tally: Tally) -> Sum | None:
    """Return the sum or the average, unless it is NULL or not finite."""
    if found := tally.float_sums.get(rule.needs(tally.role)["sum"]):
        return found.divided_by(sum(_counts(rule, tally))) if rule.of is Aggregate.AVG else found
    value = _value(rule, tally)
    if value is None or (isinstance(value, Decimal) and not value.is_finite()):
        return None
    return Sum(Fraction(value))


def _counts(rule: Rule, tally: Tally) -> tuple[int, int]:
    """Return the number of values, and the number of NULLs that count as zeros."""
    count = int(tally.values[rule.needs(tally.role)["count"]] or 0)
    has_zeros = rule.is_numeric and Ignore.NULL_VS_ZERO in rule.metric.leniency.ignore
    return count, tally.rows - count if has_zeros and tally.rows else 0


def _value(rule: Rule, tally: Tally, *, exactly: bool = False) -> Number | None:
    of = rule.of
    count, nulls = _counts(rule, tally)
    if of is Aggregate.COUNT:
        return Decimal(count + nulls)
    need = rule.needs(tally.role)[_FUNCTIONS[of][-1]]
    if need in tally.float_sums:
        value = tally.decimal_sum(need) if exactly else tally.float_sums[need].significant_digits()
    else:
        text = tally.values[need]
        value = None if text is None else Decimal(text)
    if value is None:
        return None
    if of is Aggregate.AVG and value.is_finite():
        return Fraction(value) / (count + nulls)
    if nulls and of not in _ADDING:  # NaN sorts last
        is_negative = not value.is_nan() and value < 0
        return value if is_negative == (of is Aggregate.MIN) else Decimal(0)
    return value


def judge_answers(metric: SqlMetric, source: Answer, target: Answer, workbench: Workbench) -> Measure:
    columns = [replace(each.column, name=metric.name) for each in (source, target)]
    values = [f"{'null' if a.text is None else literal(a.text)}::{a.column.type}" for a in (source, target)]
    pair = Pair(columns[0], columns[1], metric.leniency, own=True)
    forms = pair.forms(values[0], values[1])
    kinds = {column.kind for column in columns}
    if kinds.isdisjoint(NUMBERS) or Kind.TEXT in kinds:
        (same,) = workbench.row(f"select ({forms.source}) is not distinct from ({forms.target})")
        shown = [
            f"({Reading(sql, column, '').shown()})" if column.kind is Kind.MOMENT else "null"
            for sql, column in zip(values, columns, strict=True)
        ]
        one, other = workbench.row(f"select {', '.join(shown)}")
        return Measure(metric.name, one or source.text, other or target.text, None, str(metric.within), same)
    texts = workbench.row(f"select {', '.join(map(_number_text, values, columns))}")
    mine, theirs = (None if text is None else Decimal(text) for text in texts)
    allowance = _custom_allowance(mine, theirs) if Kind.FLOATING in kinds else Fraction(0)
    return measure(metric.name, mine, theirs, metric.within, metric.leniency, allowance)


def _number_text(value: str, column: Column) -> str:
    if column.kind is Kind.FLOATING:
        return f"dl_float_text({value})"
    return f"{value}::integer::varchar" if column.kind is Kind.BOOLEAN else f"{value}::varchar"


def _custom_allowance(source: Decimal | None, target: Decimal | None) -> Fraction:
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
    is_off = found.difference is not None and Decimal(found.difference) != 0
    if isinstance(metric, SqlMetric) and found.passed and is_off and not metric.within.is_explicit:
        yield (
            f"{found.name} is off by {found.difference}, which is taken to be the rounding of floats; "
            "set 'within' to choose the limit"
        )
