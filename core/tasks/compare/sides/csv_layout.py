"""Decides how to read a side's CSV file, from its options and its first lines."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from dawnline.core.common.csv_layout import DELIMITERS, CsvRecord, best_sample
from dawnline.core.tasks.compare.columns import CompareError
from dawnline.core.tasks.compare.definition import CsvOptions
from dawnline.core.tasks.compare.sides.csv_header import NO_HEADER_HINT, has_name_above_values

_HIVE_DELIMITER = "\x01"
_LAYOUT_HINT = "say where it is with header_line, or what separates the columns with delimiter"


@dataclass(frozen=True, slots=True)
class CsvLayout:
    """Says where a CSV file's header is, and what separates its columns."""

    delimiter: str
    names: list[str]  # The name is "" if the header gives the column none.
    header_line: int  # the header's first line, counted from 1; 0 if there is no header
    header_end: int  # the header's last line
    title_rows: int  # how many rows of text, such as a report's title, are above the header
    quotes_every_cell: bool  # If true, the cell "" means NULL. Otherwise it means an empty text.
    first_cells: list[str]  # the cells of the header, or of the first row if there is no header
    has_rows: bool = True
    is_header_evident: bool = False  # A column has a word in the header, and numbers or dates below.


def find_layout(lines: Sequence[str], options: CsvOptions, expected: Sequence[str]) -> CsvLayout:
    """Return the layout of a file that begins with these lines. Its header should have `expected` names."""
    # By default, Python refuses a cell of more than 128 KB.
    csv.field_size_limit(2**31 - 1)
    if options.header is False:
        return _layout_without_header(lines, options)
    delimiter = options.delimiter
    lines_to_skip = (options.header_line or 1) - 1
    first_line = lines[0].rstrip("\r\n").strip('"') if lines else ""
    if first_line[:-1].lower() == "sep=":  # A first line like `sep=;` tells Excel the delimiter.
        delimiter = delimiter or first_line[-1]
        lines_to_skip = lines_to_skip or 1
    sample = best_sample(lines, expected, [delimiter] if delimiter else DELIMITERS, skip=lines_to_skip)
    header = sample.header(expected)
    if header is None:
        raise CompareError(f"the file is empty: it needs at least a header; {NO_HEADER_HINT}")
    if options.header_line:
        header = sample.records[0]
    _check_names(header)
    header_text = "".join(lines[header.first_line - 1 : header.last_line]).strip()
    # If the header is like "a","b","c", we assume that the file quotes every cell.
    quotes_every_cell = (
        header_text.startswith('"') and header_text.count(f'"{sample.delimiter}"') == len(header.cells) - 1
    )
    title_rows = sample.records.index(header)
    rows = [record.cells for record in sample.records[title_rows + 1 :]]
    return CsvLayout(
        delimiter=sample.delimiter,
        names=header.cells,
        header_line=header.first_line,
        header_end=header.last_line,
        title_rows=title_rows,
        quotes_every_cell=quotes_every_cell,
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
    return CsvLayout(
        sample.delimiter,
        names,
        header_line=0,
        header_end=0,
        title_rows=0,
        quotes_every_cell=False,
        first_cells=first_cells,
    )


def normalize_lines(lines: Iterable[str], layout: CsvLayout) -> Iterator[str]:
    """Yield the lines as DuckDB can read them. Text in quotes does not change.

    Each line ends in LF. A line above the header becomes empty, and a line of spaces becomes empty cells.
    """
    # This matches a cell that begins with a quote, like ,"a ""b"" c". Its group captures the closing quote,
    # and is empty if the cell continues on the next line.
    quoted_cell = re.compile(rf'(?:^|{re.escape(layout.delimiter)}) ?"(?:[^"]+|"")*+("?)')
    ends_inside_quotes = False
    for number, line in enumerate(lines, 1):
        if number < layout.header_line:
            yield "\n"
            continue
        if '"' in line:
            # If a cell continues from the line before, repeat its opening quote so that the pattern finds it.
            closing_quotes = quoted_cell.findall(f'"{line}' if ends_inside_quotes else line)
            ends_inside_quotes = not all(closing_quotes)
        text = line.rstrip("\r\n")
        if ends_inside_quotes:
            yield line
        elif text and not text.strip(" \t"):
            yield layout.delimiter * (len(layout.names) - 1) + "\n"
        else:
            yield text + "\n"


def _check_names(header: CsvRecord) -> None:
    """Refuse a header that has the same name twice."""
    named = [name for name in header.cells if name]
    if repeated := [name for name, times in Counter(named).items() if times > 1]:
        raise CompareError(
            f"line {header.first_line} has the name {repeated[0]!r} twice; {NO_HEADER_HINT}; "
            f"if the header is elsewhere, {_LAYOUT_HINT}"
        )
