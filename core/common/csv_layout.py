"""Finds the delimiter and the header in the first lines of a CSV file.

DuckDB and Python's `csv` can guess a layout too, but neither can be told which column names to expect.
Python cannot skip a title line above the header. DuckDB mistakes a title for the header if the title is
padded with delimiters (`Sales report,,,`), which is how spreadsheets save it.
"""

import csv
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from dawnline.core.common.names import fold

DELIMITERS = (",", ";", "\t", "|")


@dataclass(frozen=True, slots=True)
class CsvRecord:
    """One row of a CSV file. It covers several lines if a quoted cell does. Lines are counted from 1."""

    first_line: int
    last_line: int
    cells: list[str]  # without the spaces around them

    @property
    def filled(self) -> int:
        """Return the number of cells that are not blank."""
        return sum(map(bool, self.cells))


@dataclass(frozen=True, slots=True)
class CsvSample:
    """The first records of a CSV file, read with one delimiter."""

    delimiter: str
    records: list[CsvRecord]

    @property
    def width(self) -> int:
        """Return the most common number of cells. In a tie the later records win, as titles come first."""
        widths = Counter(len(record.cells) for record in reversed(self.records))
        return widths.most_common(1)[0][0] if widths else 0

    def header(self, expected: Iterable[str]) -> CsvRecord | None:
        """Return the record that has the expected names, or else the first one that is not a title.

        A title has fewer cells than the table, or only one cell that is filled.
        """
        if not self.records:
            return None
        # In a table of four or more columns, accept a header that has one cell too few.
        least_width = self.width if self.width < 4 else self.width - 1
        wide_records = [each for each in self.records if len(each.cells) >= least_width]
        least_filled = min(2, max(each.filled for each in wide_records))
        first = next(each for each in wide_records if each.filled >= least_filled)
        named = self.record_with(expected)
        if named and (named.filled > 1 or named.first_line <= first.first_line):
            return named
        return first

    def record_with(self, names: Iterable[str]) -> CsvRecord | None:
        """Return the first record that holds all these names, in any case."""
        wanted = set(map(fold, names))
        return next((each for each in self.records if wanted and wanted <= set(map(fold, each.cells))), None)


def best_sample(
    lines: Sequence[str],
    expected: Sequence[str] = (),
    delimiters: Sequence[str] = DELIMITERS,
    *,
    skip: int = 0,
    with_blanks: bool = False,
) -> CsvSample:
    """Read the lines with each delimiter, and return the result that looks most like a table.

    `expected` are names that the header should have. The first `skip` lines are ignored. Blank records are
    left out, but `with_blanks` keeps those that hold a delimiter.
    """

    def score(sample: CsvSample) -> tuple[bool, bool, int, int]:
        width = sample.width
        full_width_records = sum(len(record.cells) == width for record in sample.records)
        return sample.record_with(expected) is not None, width > 1, full_width_records, width

    return max((_sample(lines, each, skip, with_blanks) for each in delimiters), key=score)


def _sample(lines: Sequence[str], delimiter: str, skip: int, with_blanks: bool) -> CsvSample:
    reader = csv.reader(lines[skip:], delimiter=delimiter, skipinitialspace=delimiter != " ")
    records = []
    last_line = skip
    for cells in reader:
        record = CsvRecord(last_line + 1, skip + reader.line_num, [cell.strip() for cell in cells])
        last_line = record.last_line
        if record.filled or (with_blanks and len(cells) > 1):
            records.append(record)
    return CsvSample(delimiter, records)
