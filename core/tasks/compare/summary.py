"""Puts a comparison's report into words, for the end of a log and for a terminal."""

import unicodedata
from collections.abc import Iterator
from typing import Literal, NamedTuple

from dawnline.core.common.plain_text import one_line
from dawnline.core.common.wording import count
from dawnline.core.tasks.compare.differences import Difference, DifferingRow
from dawnline.core.tasks.compare.report import CompareReport, Measure, RowsResult

_NAMES_SHOWN = 8
_DUPLICATES_SHOWN = 5
_CELLS_SHOWN = 4
_LONGEST_VALUE = 40

DIFFERENCE_LABELS = {  # a glyph and a word for each
    Difference.CHANGED: "≠ changed",
    Difference.ONLY_SOURCE: "- source only",
    Difference.ONLY_TARGET: "+ target only",
}

Tone = Literal["plain", "good", "bad", "warning"]


class SummaryLine(NamedTuple):
    """One line of a summary. Its tone decides its colour."""

    text: str
    tone: Tone = "plain"


def summary_lines(report: CompareReport) -> list[SummaryLine]:
    lines = [
        _side_line("source", report.source, report.source_rows),
        _side_line("target", report.target, report.target_rows),
    ]
    lines += [_result_line(each.passed, _measure_text(each)) for each in report.measures]
    if report.rows:
        lines += _row_lines(report.rows)
    lines += [SummaryLine(f"! {warning}", "warning") for warning in report.warnings]
    lines.append(_result_line(report.passed, verdict(report)))
    return [line._replace(text=one_line(line.text)) for line in lines]


def _side_line(role: str, name: str, rows: int | None) -> SummaryLine:
    row_count = "" if rows is None else f"  ({count(rows, 'row')})"
    return SummaryLine(f"{role}  {name}{row_count}")


def verdict(report: CompareReport) -> str:
    """Return the last line of a summary, which says whether the comparison passed."""
    if report.error:
        return f"{'could not finish' if report.rows else 'could not compare'}: {report.error}"
    failed = [each.name for each in report.measures if not each.passed]
    if report.rows and not report.rows.passed:
        failed.append("rows")
    return f"differs: {_join_names(failed)}" if failed else "passed"


def one_line_summary(report: CompareReport) -> str:
    """Return what the comparison found, in one line."""
    if report.error:
        return one_line(verdict(report))
    rows = report.rows
    failed = [each for each in report.measures if not each.passed]
    if failed and (rows is None or rows.passed):
        others = f"; also {_join_names([each.name for each in failed[1:]], 3)}" if failed[1:] else ""
        return one_line(_measure_text(failed[0]) + others)
    if rows is None:
        return f"{count(len(report.measures), 'rule')} met"
    kinds = {
        "changed": rows.changed,
        "only in the source": rows.only_source,
        "only in the target": rows.difference - rows.changed - rows.only_source,
    }
    # Only the first count has the word "rows", as in "3 rows changed, 2 only in the source".
    counts = [(kind, number) for kind, number in kinds.items() if number] or [("equal", rows.equal)]
    first_kind, first_number = counts[0]
    parts = [f"{count(first_number, 'row')} {first_kind}"]
    parts += [f"{number:,} {kind}" for kind, number in counts[1:]]
    text = ", ".join(parts)
    if rows.passed:
        return f"{text} ({threshold_text(rows.within)})" if rows.difference else text
    if rows.only_source_columns:
        text = f"the target lacks {_join_names(rows.only_source_columns, 3)}; {text}"
    names = [*rows.by_column, *(each.name for each in failed)]
    return one_line(f"{text}; differs in {_join_names(names, 3)}" if names else text)


def display_value(value: str | None) -> str:
    """Return a value for display. It is quoted and escaped if it could be mistaken for another value."""
    if value is None:
        return "NULL"
    if not unicodedata.is_normalized("NFC", value):
        return ascii(value)
    plain = value.isprintable() and value == value.strip() and not value.startswith(("'", '"'))
    return value if plain and value not in ("", "NULL") else repr(value)


def shorten_around_difference(source: str, target: str, longest: int) -> tuple[str, str]:
    """Cut two texts to about `longest` characters each, around the first place where they differ."""
    # Begin a little before the first difference, but not so late that room is left unused at the end.
    start = max(0, common_prefix_length(source, target) - longest // 3)
    latest_start = max(0, len(source) - longest + 1, len(target) - longest + 1)
    start = min(start, latest_start) if start > 1 else 0
    if start:
        source = "…" + source[start:]
        target = "…" + target[start:]
    return _cut(source, longest), _cut(target, longest)


def common_prefix_length(one: str, other: str) -> int:
    """Return the length of the prefix that two texts share."""
    pairs = enumerate(zip(one, other, strict=False))
    return next((place for place, (a, b) in pairs if a != b), min(len(one), len(other)))


def row_line(row: DifferingRow, rows: RowsResult) -> str:
    """Describe one differing row in one line."""

    def named(name: str, value: str | None) -> str:
        return f"{name}={_cut(display_value(value), _LONGEST_VALUE)}"

    def changed(source: str | None, target: str | None) -> str:
        return " ≠ ".join(
            shorten_around_difference(display_value(source), display_value(target), _LONGEST_VALUE)
        )

    if row.difference is Difference.CHANGED:
        cells = [
            f"{name}: {changed(source, target)}"
            for name, source, target in zip(rows.columns, row.source, row.target, strict=True)
            if name in row.changed
        ]
    else:
        values = row.source if row.difference is Difference.ONLY_SOURCE else row.target
        cells = list(map(named, rows.columns, values))
    key = _join_names(list(map(named, rows.key, row.key)))
    return one_line(
        f"{DIFFERENCE_LABELS[row.difference]:13}  {key}  {_join_names(cells, _CELLS_SHOWN)}".rstrip()
    )


def _cut(text: str, longest: int) -> str:
    return text if len(text) <= longest else text[: longest - 1] + "…"


def _result_line(passed: bool, text: str) -> SummaryLine:
    return SummaryLine(f"✓ {text}", "good") if passed else SummaryLine(f"✗ {text}", "bad")


def _measure_text(measure: Measure) -> str:
    source = display_value(measure.source)
    target = display_value(measure.target)
    has_difference = bool((measure.difference or "").strip("0."))  # "0" and "0.00" are no difference.
    off = f", off by {measure.difference}" if has_difference else ""
    return f"{measure.name}: {source} against {target}{off} ({threshold_text(measure.within)})"


def threshold_text(within: str) -> str:
    """Return a threshold in words: `0.1%` becomes `within 0.1%`, and `exact` stays as it is."""
    return f"within {within}" if within[0].isdigit() else within


def _row_lines(rows: RowsResult) -> Iterator[SummaryLine]:
    extra = " (allowed)" if rows.mode == "contained" and rows.only_target else ""
    yield _result_line(
        rows.passed,
        f"rows: {rows.equal:,} equal, {rows.changed:,} changed, {rows.only_source:,} only in the source, "
        f"{rows.only_target:,} only in the target{extra} ({threshold_text(rows.within)})",
    )
    if rows.by_column:
        yield SummaryLine(
            f"    changed: {_join_names([f'{name} {n:,}' for name, n in rows.by_column.items()])}"
        )
    yield from (SummaryLine(f"    {text}", tone) for text, tone in row_notes(rows))


def row_notes(rows: RowsResult) -> Iterator[SummaryLine]:
    """Yield the notes about missing columns, NULL keys and duplicate keys."""
    if rows.only_source_columns:
        yield SummaryLine(
            f"not in the target: {_join_names(rows.only_source_columns)}; exclude or map them", "bad"
        )
    if rows.only_target_columns:
        yield SummaryLine(
            f"not compared, as only the target has them: {_join_names(rows.only_target_columns)}"
        )
    if rows.null_keys:
        yield SummaryLine(f"{count(rows.null_keys, 'row')} with a NULL in the key", "warning")
    if rows.duplicate_keys:
        first = "; ".join(
            f"({', '.join(map(display_value, each.key))}) {each.source} to {each.target}"
            for each in rows.duplicates[:_DUPLICATES_SHOWN]
        )
        more = "; ..." if rows.duplicate_keys > _DUPLICATES_SHOWN else ""
        yield SummaryLine(f"{count(rows.duplicate_keys, 'duplicate key')}: {first}{more}", "warning")


def _join_names(names: list[str], most: int = _NAMES_SHOWN) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more
