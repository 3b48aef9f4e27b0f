"""Decides how to read a side's CSV file, from its options and its first lines."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from dawnline.core.common.csv_layout import DELIMITERS, CsvRecord, best_sample
from dawnline.core.model.compare_definitions import CsvOptions
from dawnline.core.tasks.compare.columns import CompareError
from dawnline.core.tasks.compare.sides.csv_header import NO_HEADER_HINT, has_name_above_values

_HIVE_DELIMITER = "\x01"
_HINT = "say where it is with header_line, or what separates the columns with delimiter"


@dataclass(frozen=True, slots=True)
class CsvLayout:
    """Says where a CSV file's header is, and what separates its columns."""

    delimiter: str
    names: list[str]  # A column with no name has a blank one.
    header_line: int  # It is 0 if there is no header.
    header_end: int  # the header's last line
    titles: int  # the number of records above the header that are not blank
    quotes_all: bool  # Every cell is quoted, so "" is only a blank.
    first_cells: list[str]  # of the header, or of the first row if there is no header
    has_rows: bool = True
    is_header_evident: bool = False  # The rows below it show that it is a header.


def find_layout(lines: Sequence[str], options: CsvOptions, expected: Sequence[str]) -> CsvLayout:
    """Return the layout of a file that begins with these lines. Its header should have `expected` names."""
    csv.field_size_limit(2**31 - 1)
    if options.header is False:
        return _layout_without_header(lines, options)
    delimiter = options.delimiter
    skip = (options.header_line or 1) - 1
    first_line = lines[0].rstrip("\r\n").strip('"') if lines else ""
    if first_line[:-1].lower() == "sep=":  # This is how a file tells Excel its delimiter.
        delimiter = delimiter or first_line[-1]
        skip = skip or 1
    sample = best_sample(lines, expected, [delimiter] if delimiter else DELIMITERS, skip=skip)
    header = sample.header(expected)
    if header is None:
        raise CompareError(f"the file is empty: it needs at least a header; {NO_HEADER_HINT}")
    if options.header_line:
        header = sample.records[0]
    _check_names(header)
    text = "".join(lines[header.first_line - 1 : header.last_line]).strip()
    quotes_all = text.startswith('"') and text.count(f'"{sample.delimiter}"') == len(header.cells) - 1
    titles = sample.records.index(header)
    rows = [record.cells for record in sample.records[titles + 1 :]]
    return CsvLayout(
        sample.delimiter,
        header.cells,
        header.first_line,
        header.last_line,
        titles,
        quotes_all,
        first_cells=header.cells,
        has_rows=bool(rows),
        is_header_evident=has_name_above_values(header.cells, rows, options.null),
    )


def _layout_without_header(lines: Sequence[str], options: CsvOptions) -> CsvLayout:
    """Return a layout whose columns are named by their positions. An empty file has no columns."""
    if options.delimiter:
        delimiters = [options.delimiter]
    elif lines and _HIVE_DELIMITER in lines[0]:
        delimiters = [_HIVE_DELIMITER]
    else:
        delimiters = [_HIVE_DELIMITER, *DELIMITERS]
    sample = best_sample(lines, (), delimiters, with_blanks=True)
    width = sample.width if sample.records else min(len(lines), 1)
    names = [f"column {position + 1}" for position in range(width)]
    first_cells = sample.records[0].cells if sample.records else []
    return CsvLayout(sample.delimiter, names, 0, 0, 0, quotes_all=False, first_cells=first_cells)


def tidy_lines(lines: Iterable[str], layout: CsvLayout) -> Iterator[str]:
    """Yield the lines as DuckDB can read them. Text in quotes does not change.

    Each line ends in LF, a title becomes an empty line, and a line of spaces becomes empty cells.
    """
    quoted_cell = re.compile(rf'(?:^|{re.escape(layout.delimiter)}) ?"(?:[^"]+|"")*+("?)')
    in_quotes = False
    for number, line in enumerate(lines, 1):
        if number < layout.header_line:
            yield "\n"
            continue
        if '"' in line:
            continued = f'"{line}' if in_quotes else line
            in_quotes = "" in quoted_cell.findall(continued)
        text = line.rstrip("\r\n")
        if in_quotes:
            yield line
        elif text and not text.strip(" \t"):
            yield layout.delimiter * (len(layout.names) - 1) + "\n"
        else:
            yield text + "\n"


def _check_names(header: CsvRecord) -> None:
    named = [name for name in header.cells if name]
    if twice := [name for name, times in Counter(named).items() if times > 1]:
        raise CompareError(
            f"line {header.first_line} has the name {twice[0]!r} twice; {NO_HEADER_HINT}; "
            f"if the header is elsewhere, {_HINT}"
        )
