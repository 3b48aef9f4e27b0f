"""A report in words, for the end of a log and for a terminal."""

import unicodedata
from collections.abc import Iterator
from typing import Literal, NamedTuple

from dawnline.core.plain_text import one_line
from dawnline.core.tasks.compare.differences import Difference, DifferingRow
from dawnline.core.tasks.compare.report import Measure, Report, RowsResult
from dawnline.core.wording import count

_NAMES_SHOWN = 8
_DUPLICATES_SHOWN = 5
_CELLS_SHOWN = 4
_LONGEST_VALUE = 40

KINDS = {  # a glyph and a word for each
    Difference.CHANGED: "≠ changed",
    Difference.ONLY_SOURCE: "- source only",
    Difference.ONLY_TARGET: "+ target only",
}

Tone = Literal["plain", "good", "bad", "warning"]


class Line(NamedTuple):
    text: str
    tone: Tone = "plain"


def summary_lines(report: Report) -> list[Line]:
    lines = [
        Line(f"{role}  {name}" + ("" if rows is None else f"  ({count(rows, 'row')})"))
        for role, name, rows in (
            ("source", report.source, report.source_rows),
            ("target", report.target, report.target_rows),
        )
    ]
    lines += [_ruled(each.passed, _measured(each)) for each in report.measures]
    lines += _row_lines(report.rows) if report.rows else ()
    lines += [Line(f"! {warning}", "warning") for warning in report.warnings]
    lines.append(_ruled(report.passed, verdict(report)))
    return [line._replace(text=one_line(line.text)) for line in lines]


def verdict(report: Report) -> str:
    if report.error:
        return f"{'could not finish' if report.rows else 'could not compare'}: {report.error}"
    failed = [each.name for each in report.measures if not each.passed]
    failed += ["rows"] if report.rows and not report.rows.passed else []
    return f"differs: {_listed(failed)}" if failed else "passed"


def finding(report: Report) -> str:
    """What is wrong, in one line."""
    if report.error:
        return one_line(verdict(report))
    rows, failed = report.rows, [each for each in report.measures if not each.passed]
    if failed and (rows is None or rows.passed):
        others = f"; also {_listed([each.name for each in failed[1:]], 3)}" if failed[1:] else ""
        return one_line(_measured(failed[0]) + others)
    if rows is None:
        return f"{count(len(report.measures), 'rule')} met"
    kinds = {
        "changed": rows.changed,
        "only in the source": rows.only_source,
        "only in the target": rows.difference - rows.changed - rows.only_source,
    }
    (first, number), *rest = [each for each in kinds.items() if each[1]] or [("equal", rows.equal)]
    text = ", ".join([f"{count(number, 'row')} {first}", *(f"{number:,} {kind}" for kind, number in rest)])
    if rows.passed:
        return f"{text} ({allowance(rows.within)})" if rows.difference else text
    if rows.only_source_columns:
        text = f"the target lacks {_listed(rows.only_source_columns, 3)}; {text}"
    names = [*rows.by_column, *(each.name for each in failed)]
    return one_line(f"{text}; differs in {_listed(names, 3)}" if names else text)


def spelt(value: str | None) -> str:
    """So that no two values look alike: a text is quoted and escaped if it could be taken for another."""
    if value is None:
        return "NULL"
    if not unicodedata.is_normalized("NFC", value):
        return ascii(value)
    plain = value.isprintable() and value == value.strip() and not value.startswith(("'", '"'))
    return value if plain and value not in ("", "NULL") else repr(value)


def abridged(source: str, target: str, longest: int) -> tuple[str, str]:
    """Two texts that differ, each cut to about `longest` characters around the first place where they do."""
    start = max(0, shared_start(source, target) - longest // 3)
    start = min(start, max(0, len(source) - longest + 1, len(target) - longest + 1)) if start > 1 else 0
    source, target = ("…" * bool(start) + text[start:] for text in (source, target))
    return _cut(source, longest), _cut(target, longest)


def shared_start(one: str, other: str) -> int:
    """How many characters they begin alike with."""
    pairs = enumerate(zip(one, other, strict=False))
    return next((place for place, (a, b) in pairs if a != b), min(len(one), len(other)))


def row_line(row: DifferingRow, rows: RowsResult) -> str:
    def named(name: str, value: str | None) -> str:
        return f"{name}={_cut(spelt(value), _LONGEST_VALUE)}"

    if row.difference is Difference.CHANGED:
        cells = [
            f"{name}: {' ≠ '.join(abridged(spelt(source), spelt(target), _LONGEST_VALUE))}"
            for name, source, target in zip(rows.columns, row.source, row.target, strict=True)
            if name in row.changed
        ]
    else:
        values = row.source if row.difference is Difference.ONLY_SOURCE else row.target
        cells = list(map(named, rows.columns, values))
    key = _listed(list(map(named, rows.key, row.key)))
    return one_line(f"{KINDS[row.difference]:13}  {key}  {_listed(cells, _CELLS_SHOWN)}".rstrip())


def _cut(text: str, longest: int) -> str:
    return text if len(text) <= longest else text[: longest - 1] + "…"


def _ruled(passed: bool, text: str) -> Line:
    return Line(f"✓ {text}", "good") if passed else Line(f"✗ {text}", "bad")


def _measured(measure: Measure) -> str:
    source, target = spelt(measure.source), spelt(measure.target)
    off = f", off by {measure.difference}" if (measure.difference or "").strip("0.") else ""
    return f"{measure.name}: {source} against {target}{off} ({allowance(measure.within)})"


def allowance(within: str) -> str:
    return f"within {within}" if within[0].isdigit() else within


def _row_lines(rows: RowsResult) -> Iterator[Line]:
    extra = " (allowed)" if rows.mode == "contained" and rows.only_target else ""
    yield _ruled(
        rows.passed,
        f"rows: {rows.equal:,} equal, {rows.changed:,} changed, {rows.only_source:,} only in the source, "
        f"{rows.only_target:,} only in the target{extra} ({allowance(rows.within)})",
    )
    if rows.by_column:
        yield Line(f"    changed: {_listed([f'{name} {n:,}' for name, n in rows.by_column.items()])}")
    yield from (Line(f"    {text}", tone) for text, tone in caveats(rows))


def caveats(rows: RowsResult) -> Iterator[Line]:
    if rows.only_source_columns:
        yield Line(f"not in the target: {_listed(rows.only_source_columns)}; exclude or map them", "bad")
    if rows.only_target_columns:
        yield Line(f"not compared, as only the target has them: {_listed(rows.only_target_columns)}")
    if rows.null_keys:
        yield Line(f"{count(rows.null_keys, 'row')} with a NULL in the key", "warning")
    if rows.duplicate_keys:
        first = "; ".join(
            f"({', '.join(map(spelt, each.key))}) {each.source} to {each.target}"
            for each in rows.duplicates[:_DUPLICATES_SHOWN]
        )
        more = "; ..." * (rows.duplicate_keys > _DUPLICATES_SHOWN)
        yield Line(f"{count(rows.duplicate_keys, 'duplicate key')}: {first}{more}", "warning")


def _listed(names: list[str], most: int = _NAMES_SHOWN) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more
