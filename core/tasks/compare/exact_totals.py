"""Computes the sum, minimum and maximum of numbers of any size, in Python.

This is slower than SQL, so it is used only where SQL would round or overflow.
"""

from decimal import Context, Decimal
from typing import NamedTuple

from dawnline.core.tasks.compare.conversions import Conversion
from dawnline.core.tasks.compare.scratch_database import ScratchDatabase
from dawnline.core.tasks.compare.thresholds import EXACT_CONTEXT

_WITHOUT_TRAPS = Context(
    prec=EXACT_CONTEXT.prec, traps=[]
)  # Infinity minus Infinity gives NaN, not an error.


class Totals(NamedTuple):
    """The aggregates of one column. The sum, minimum and maximum are None if it has no value."""

    value_count: int
    sum: Decimal | None
    min: Decimal | None
    max: Decimal | None


def exact_totals(scratch: ScratchDatabase, conversion: Conversion, relation: str) -> Totals:
    """Return the totals of the relation's column c0. NaN is the greatest value, as it is in SQL."""
    distinct = f"(select c0, count(*) as times from {relation} group by c0)"
    count = 0
    total = Decimal(0)
    least = greatest = Decimal("NaN")  # Decimal's min() and max() ignore a NaN.
    has_nan = False
    for text, times in scratch.stream(f"select {conversion.numeral()}, times from {distinct}"):
        if text is None:
            continue
        value = Decimal(text)
        count += times
        total = _WITHOUT_TRAPS.fma(value, times, total)  # value * times + total
        least = _WITHOUT_TRAPS.min(least, value)
        greatest = _WITHOUT_TRAPS.max(greatest, value)
        has_nan = has_nan or value.is_nan()
    if not count:
        return Totals(0, None, None, None)
    return Totals(count, total, least, Decimal("NaN") if has_nan else greatest)
