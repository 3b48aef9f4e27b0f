"""Finds the delimiter and the header in the first lines of a CSV."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from dawnline.core.project.compare_definitions import CsvOptions
from dawnline.core.project.names import fold
from dawnline.core.tasks.compare.columns import CompareError
from dawnline.core.tasks.compare.sides.csv_header import NO_HEADER_HINT, has_name_above_values

_DELIMITERS = (",", ";", "\t", "|")
_HIVE_DELIMITER = "\x01"
_HINT = "say where it is with header_line, or what separates the columns with delimiter"


@dataclass(frozen=True, slots=True)
class CsvLayout:
    delimiter: str
    names: list[str]  # blank for a column with no name
    header_line: int  # 0 if there is no header
    header_end: int  # its last line
    titles: int  # lines above it that are not blank
    quotes_all: bool  # so "" is no more than a blank
    first_cells: list[str]  # of the header, or of the first row if there is no header
    has_rows: bool = True
    is_header_evident: bool = False  # The rows below it show that it is a header.


@dataclass(frozen=True, slots=True)
class _Record:
    first: int
    last: int
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))


def find_layout(lines: Sequence[str], options: CsvOptions, expected: Sequence[str]) -> CsvLayout:
    """`expected` are names that the header should have."""
    if options.header is False:
        return _layout_without_header(lines, options)
    delimiter, skip = options.delimiter, (options.header_line or 1) - 1
    if lines and len(said := lines[0].rstrip("\r\n").strip('"')) == 5 and said.lower().startswith("sep="):
        delimiter, skip = delimiter or said[4], skip or 1
    readings = {sign: _records(lines, sign, skip) for sign in ([delimiter] if delimiter else _DELIMITERS)}
    wanted = set(map(fold, expected))
    delimiter = max(readings, key=lambda sign: _fit(readings[sign], wanted))
    records = readings[delimiter]
    if not records:
        raise CompareError(f"the file is empty: it needs at least a header; {NO_HEADER_HINT}")
    header = records[0] if options.header_line else _header(records, wanted)
    _check_names(header)
    text = "".join(lines[header.first - 1 : header.last]).strip()
    quotes_all = text.startswith('"') and text.count(f'"{delimiter}"') == len(header.cells) - 1
    titles = records.index(header)
    rows = [record.cells for record in records[titles + 1 :]]
    return CsvLayout(
        delimiter,
        header.cells,
        header.first,
        header.last,
        titles,
        quotes_all,
        first_cells=header.cells,
        has_rows=bool(rows),
        is_header_evident=has_name_above_values(header.cells, rows, options.null),
    )


def _layout_without_header(lines: Sequence[str], options: CsvOptions) -> CsvLayout:
    """An empty file has no columns."""
    signs = [options.delimiter] if options.delimiter else [_HIVE_DELIMITER, *_DELIMITERS]
    readings = {sign: _records(lines, sign, 0, with_blanks=True) for sign in signs}
    delimiter = max(readings, key=lambda sign: _fit(readings[sign], set()))
    if not options.delimiter and any(_HIVE_DELIMITER in line for line in lines[:1]):
        delimiter = _HIVE_DELIMITER
    records = readings[delimiter]
    width = _usual_width(records)[0] if records else min(len(lines), 1)
    names = [f"column {position + 1}" for position in range(width)]
    first_cells = records[0].cells if records else []
    return CsvLayout(delimiter, names, 0, 0, 0, quotes_all=False, first_cells=first_cells)


def tidy_lines(lines: Iterable[str], layout: CsvLayout) -> Iterator[str]:
    """Each ends in LF, a title is blank, and spaces alone are empty cells. What is in quotes stays."""
    quoted_cell = re.compile(rf'(?:^|{re.escape(layout.delimiter)}) ?"(?:[^"]+|"")*+("?)')
    in_quotes = False
    for number, line in enumerate(lines, 1):
        if number < layout.header_line:
            yield "\n"
            continue
        if '"' in line:
            in_quotes = "" in quoted_cell.findall('"' * in_quotes + line)
        text = line.rstrip("\r\n")
        if in_quotes:
            yield line
        elif text and not text.strip(" \t"):
            yield layout.delimiter * (len(layout.names) - 1) + "\n"
        else:
            yield text + "\n"


def _records(lines: Sequence[str], delimiter: str, skip: int, *, with_blanks: bool = False) -> list[_Record]:
    """Return the records that are not blank. `with_blanks` adds those that hold only delimiters."""
    csv.field_size_limit(2**31 - 1)
    reader = csv.reader(lines[skip:], delimiter=delimiter, skipinitialspace=delimiter != " ")
    records, last = [], skip
    for cells in reader:
        first, last = last + 1, skip + reader.line_num
        records.append(_Record(first, last, [cell.strip() for cell in cells]))
    return [record for record in records if record.filled or (with_blanks and len(record.cells) > 1)]


def _usual_width(records: list[_Record]) -> tuple[int, int]:
    """With how many have it. Among a few lines, the last are the table."""
    widths = Counter(len(record.cells) for record in reversed(records))
    return widths.most_common(1)[0] if widths else (0, 0)


def _naming(records: list[_Record], wanted: set[str]) -> _Record | None:
    return next((each for each in records if wanted and wanted <= set(map(fold, each.cells))), None)


def _fit(records: list[_Record], wanted: set[str]) -> tuple[bool, bool, int, int]:
    width, agreeing = _usual_width(records)
    return _naming(records, wanted) is not None, width > 1, agreeing, width


def _header(records: list[_Record], wanted: set[str]) -> _Record:
    """A title has fewer cells than the table, or only one that is filled."""
    width, _ = _usual_width(records)
    wide = [each for each in records if len(each.cells) >= width - 1 + (width < 4)]
    fullest = max(each.filled for each in wide)
    plain = next(each for each in wide if each.filled >= min(2, fullest))
    named = _naming(records, wanted)
    return named if named and (named.filled > 1 or named.first <= plain.first) else plain


def _check_names(header: _Record) -> None:
    named = [name for name in header.cells if name]
    if twice := [name for name, times in Counter(named).items() if times > 1]:
        raise CompareError(
            f"line {header.first} has the name {twice[0]!r} twice; {NO_HEADER_HINT}; "
            f"if the header is elsewhere, {_HINT}"
        )
