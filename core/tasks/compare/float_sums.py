"""Adds floats accurately, with plain SQL that any database can run.

A database's own sum rounds after each row, so it depends on the order of the rows and can lose small
values. Here each value is split into parts. `(x + shift) - shift` rounds x to a multiple of a power of two,
and the shift is so large that such multiples add up with no rounding. The remainder is split once more.
Only the sum of the last, tiny remainders is rounded, and its error is known.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction

from dawnline.core.tasks.compare.thresholds import EXACT_CONTEXT

# A float differs by at most this share from the decimal that it stands for.
_ROUNDING = {"DOUBLE": Fraction(1, 2**53), "FLOAT": Fraction(1, 2**24)}
_LARGEST_WHOLE = 2**64  # Above this, a float is read as its shortest decimal, not as an exact integer.
_LARGEST_SPLIT = 1e300  # Above this, the shift could overflow.
_SMALLEST_SPLIT = 1e-200  # Not every database reads a smaller shift correctly.


@dataclass(frozen=True, slots=True)
class Sum:
    """A sum, with bounds on how wrong it may be. The bounds are zero unless floats were added."""

    value: Fraction
    error: Fraction = Fraction(0)  # How far `value` may be from the true sum of the floats.
    decimal_gap: Fraction = Fraction(0)  # How far that true sum may be from the sum of their decimal texts.
    allowance: Fraction = Fraction(0)  # The tolerance: half a double's last digit for each non-integer.

    def divided_by(self, count: int) -> "Sum":
        return Sum(self.value / count, self.error / count, self.decimal_gap / count, self.allowance / count)

    def significant_digits(self) -> Decimal:
        """Return the value without the digits that come only from binary rounding."""
        if not _SMALLEST_SPLIT < abs(self.value) < _LARGEST_WHOLE:
            return Decimal(repr(float(self.value)))
        value = EXACT_CONTEXT.divide(self.value.numerator, self.value.denominator)
        if uncertainty := float(self.error + self.allowance):
            last_digit_exponent = math.ceil(math.log10(2 * uncertainty))
            value = value.quantize(Decimal(1).scaleb(last_digit_exponent), context=EXACT_CONTEXT)
        return EXACT_CONTEXT.add(value.normalize(EXACT_CONTEXT), Decimal("0.0"))


def can_split(count: int, largest: float) -> bool:
    """Return whether `aggregates_for` can add these values. It cannot if one is NaN or infinite."""
    return count * largest < _LARGEST_SPLIT


def aggregates_for(count: int, largest: float) -> list[str]:
    """Return five SQL aggregates of the double `{x}`. `largest` is the largest absolute value.

    They are the sums of the first parts, the second parts and the remainders, and then two sums of
    absolute values from which `sum_from` computes the bounds.
    """
    aggregates = []
    rest = "{x}"
    for _ in range(2):
        # The shift must be larger than any possible total.
        _, exponent = math.frexp(4 * count * max(largest, _SMALLEST_SPLIT))
        shift = f"{math.ldexp(1.5, exponent):.17e}"
        part = f"(({rest} + {shift}) - {shift})"
        aggregates.append(f"sum({part})")
        rest = f"({rest} - {part})"
        largest = math.ldexp(1, exponent - 53)  # the largest remainder, as a double has 53 bits
    non_integers = "sum(case when {x} = round({x}) then 0e0 else abs({x}) end)"
    return [*aggregates, f"sum({rest})", f"sum(abs({rest}))", non_integers]


def sum_from(results: Sequence[float], count: int, largest: float, type: str) -> Sum:
    """Combine the results of `aggregates_for`. `type` is that of the values, FLOAT or DOUBLE."""
    *parts, absolute_rest, absolute_non_integers = map(Fraction, results)
    return Sum(
        value=sum(parts, Fraction(0)),
        error=2 * count * _ROUNDING["DOUBLE"] * absolute_rest,
        decimal_gap=count * Fraction(largest) * _ROUNDING[type],
        allowance=absolute_non_integers * _ROUNDING["DOUBLE"],
    )
