"""Decides whether two numbers are close enough, in exact arithmetic."""

from decimal import ROUND_HALF_UP, Context, Decimal
from fractions import Fraction

from dawnline.core.tasks.compare.definition import Ignore, Leniency, Threshold
from dawnline.core.tasks.compare.report import Measure

Number = Decimal | Fraction  # An average is a Fraction.

EXACT_CONTEXT = Context(prec=200_000)  # It has so many digits that adding and subtracting never round.
_SHOWN_DIGITS = 20  # An average is shown with this many digits, unless its whole part needs more.


def allows(within: Threshold, difference: Fraction | int, base: Fraction | int) -> bool:
    """Return whether a difference is within the threshold. A percentage is a share of `base`."""
    amount = Fraction(within.amount)
    return difference <= (amount * abs(Fraction(base)) / 100 if within.percent else amount)


def measure(
    name: str,
    source: Number | None,
    target: Number | None,
    within: Threshold,
    leniency: Leniency | None = None,
    allowance: Fraction = Fraction(0),
) -> Measure:
    """Judge two values. They may differ by `within` if the user set it, and otherwise by `allowance`.

    `allowance` covers the rounding of floats. NaN and infinity never pass, because a sum that is NaN or
    infinite says nothing about the other values.
    """
    if leniency:
        source = _apply_leniency(source, leniency)
        target = _apply_leniency(target, leniency)
    texts = _shown(source), _shown(target)
    if source is None or target is None or not (_is_finite(source) and _is_finite(target)):
        return Measure(name, *texts, None, str(within), source is None and target is None)
    exact = abs(Fraction(source) - Fraction(target))
    difference: Number = exact
    if isinstance(source, Decimal) and isinstance(target, Decimal):
        difference = EXACT_CONTEXT.subtract(source, target).copy_abs()
    passed = allows(within, exact, Fraction(source)) if within.is_explicit else exact <= allowance
    return Measure(name, *texts, _shown(difference), str(within), passed)


def _apply_leniency(value: Number | None, leniency: Leniency) -> Number | None:
    """Apply `null_vs_zero` and `precision` to a value."""
    if value is None:
        return Decimal(0) if Ignore.NULL_VS_ZERO in leniency.ignore else None
    if leniency.precision is None or not _is_finite(value):
        return value
    if isinstance(value, Fraction):
        value = Context(prec=1000).divide(value.numerator, value.denominator)
    return value.quantize(Decimal(1).scaleb(-leniency.precision), ROUND_HALF_UP, EXACT_CONTEXT)


def _is_finite(value: Number) -> bool:
    return isinstance(value, Fraction) or value.is_finite()


def _shown(value: Number | None) -> str | None:
    """Return a number's text for the report. Only a very large or very small number has an exponent."""
    if isinstance(value, Fraction):
        # Keep the whole part, and at least six decimal places.
        digits = max(_SHOWN_DIGITS, Decimal(int(value)).adjusted() + 7)
        value = Context(prec=digits).divide(value.numerator, value.denominator)
    if value is None:
        return None
    if value.is_nan():
        return "NaN"
    return f"{value:f}" if abs(value.adjusted()) < 60 else str(value)
