"""Reads past runs from a CSV file, as other schedulers and spreadsheets write it."""

import csv
import io
from collections.abc import Iterator, Mapping
from datetime import date, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

from dawnline.core.errors import Mistake, ProjectError, UsageError
from dawnline.core.project.definitions import Node
from dawnline.core.project.history_times import TimeReader
from dawnline.core.project.limits import HISTORY_BYTES
from dawnline.core.project.names import fold, likely, unknown
from dawnline.core.project.past_run import Ending, PastRun
from dawnline.core.project.report import Place, Report, read_text
from dawnline.core.project.timetable import Timetable
from dawnline.core.project.wall_clock import day_of

COLUMNS = ("node", "scheduled", "started", "finished", "state")
_WORDS: dict[Ending, tuple[str, ...]] = {
    "succeeded": ("success", "successful", "succeed", "ok", "done", "complete", "completed"),
    "failed": ("failure", "fail", "error", "timeout", "timed_out"),
    "killed": ("kill", "cancelled", "canceled", "aborted", "terminated", "stopped"),
    "lost": ("crashed", "zombie"),
}
_ENDINGS = {word: ending for ending, words in _WORDS.items() for word in (ending, *words)}
_TITLE_LINES = 20  # may come before the header
_MOST_GUESSES = 50  # a guess compares with every name
_CLOCK_SKEW = 300  # by which the other scheduler's clock may be ahead
_YEARS = range(1970, 3000)


def read_history(path: Path, nodes: Mapping[str, Node], now: float) -> dict[str, list[PastRun]]:
    """By node. Raises ProjectError with every mistake."""
    report, runs = Report(), dict[str, list[PastRun]]()
    text = read_text(Path(), str(path), report, most_bytes=HISTORY_BYTES)
    if text is not None:
        reader = _RowReader(nodes, text, now)
        for line, cells in _rows(text, str(path), report):
            if row := reader.read(*cells):
                runs.setdefault(row[0], []).append(row[1])
            while reader.causes:
                report.add(Place(str(path), line), reader.causes.pop())
    if report.mistakes:
        raise ProjectError(report.mistakes)
    return runs


def _rows(text: str, file: str, report: Report) -> Iterator[tuple[int, list[str]]]:
    """The cells of COLUMNS, with the line on which their row begins."""
    above, delimiter, header = _header(text, file)
    places = [header.index(column) for column in COLUMNS]
    width, line = max(places) + 1, above + 1
    body = io.StringIO("".join(text.split("\n", above)[above:]))
    rows = csv.reader(body, delimiter=delimiter, skipinitialspace=True)
    try:
        for row in rows:
            row += [""] * (width - len(row))
            cells = [row[place].strip() for place in places]
            if sum(map(bool, cells)) == 1 and not any(row[1:]):
                cause = f"expected cells with {delimiter!r} between them; delete the line if it is a note"
                report.add(Place(file, line), cause)
            elif any(cells) and not _is_header(cells):
                yield line, cells
            if row[width:] and any(
                cell.count("\n") and cell.count(delimiter) >= len(COLUMNS) for cell in row[width:]
            ):
                report.add(Place(file, line), "a quote that opens here takes in the next rows; close it")
            line = above + rows.line_num + 1
    except csv.Error as error:
        report.add(Place(file, line), f"this is not CSV ({error}); look for a quote that is not closed")


def _is_header(cells: list[str]) -> bool:
    """Files that were joined repeat it, and the first of its names may keep a byte-order mark."""
    return all(
        cell.strip('\ufeff"').lower() == column for cell, column in zip(cells[:2], COLUMNS, strict=False)
    )


def _header(text: str, file: str) -> tuple[int, str, list[str]]:
    """Its line, the delimiter and the names: whichever reading has most of the columns."""
    readings = [
        (line, delimiter, [name.strip().strip('"').lower() for name in written.split(delimiter)])
        for line, written in enumerate(text.split("\n", _TITLE_LINES)[:_TITLE_LINES], 1)
        for delimiter in ",;\t|"
    ]
    line, delimiter, names = max(readings, key=lambda reading: len(set(COLUMNS) & set(reading[2])))
    causes = [f"the column {column!r} is there twice" for column in COLUMNS if names.count(column) > 1]
    absent = [column for column in COLUMNS if column not in names]
    if len(absent) == len(COLUMNS):
        causes.append(f"there is no header; begin the file with the line {','.join(COLUMNS)}")
    else:
        for column in absent:
            near = likely(column, set(names) - set(COLUMNS))
            causes.append(f"the column {column!r} is missing" + (f"; is it {near!r}?" if near else ""))
    if causes:
        raise ProjectError([Mistake(file, line, cause) for cause in causes])
    return line, delimiter, names


class _RowReader:
    def __init__(self, nodes: Mapping[str, Node], text: str, now: float) -> None:
        self.causes: list[str] = []  # of what is wrong with the last row
        self._nodes, self._times, self._timetable = nodes, TimeReader(text), Timetable(nodes)
        self._latest = now + _CLOCK_SKEW
        self._folded = {fold(name): node for name, node in nodes.items()}
        self._strangers: dict[str, str] = {}
        self._instants: dict[tuple[str, ZoneInfo], int] = {}

    def read(self, *cells: str) -> tuple[str, PastRun] | None:
        node, ending = self._node(cells[0]), self._ending(cells[4])
        zone = ZoneInfo(node.timezone if node else "UTC")
        started = self._moment("started", cells[2], zone)
        finished = self._moment("finished", cells[3], zone)
        instant = self._instants.get((cells[1], zone)) or self._instant(node, cells[1], zone)
        if not (isinstance(started, datetime) and isinstance(finished, datetime)):
            return None
        start, finish = started.timestamp(), finished.timestamp()
        if finish < start:  # unless the clocks went back meanwhile
            finish = finished.replace(fold=1).timestamp()
        if finish < start:
            self.causes.append(f"it finished ({cells[3]}) before it started ({cells[2]})")
        elif node and finish > self._latest:
            self.causes.append(
                f"it finished in the future ({cells[3]}); a time without an offset is read in {zone.key}"
            )
        elif node and instant and instant > self._latest and self._is_after_today(instant, zone.key):
            self.causes.append(f"it is scheduled on a day that has not come yet ({cells[1]})")
        elif node and ending and instant is not None:
            return node.name, PastRun(start, finish, ending, instant)
        return None

    def _is_after_today(self, instant: int, zone: str) -> bool:
        """Later today will do: the node may have run at another time under the other scheduler."""
        return day_of(instant, zone) > day_of(self._latest, zone)

    def _node(self, word: str) -> Node | None:
        node = self._folded.get(fold(word))
        if node is None:
            if word not in self._strangers:
                known = self._nodes if len(self._strangers) < _MOST_GUESSES else ()
                self._strangers[word] = unknown("node", word, known) if word else "node is empty"
            self.causes.append(self._strangers[word])
        return node

    def _ending(self, word: str) -> Ending | None:
        ending = _ENDINGS.get(word.lower().replace(" ", "_").replace("-", "_"))
        if ending is None:
            cause = unknown("state", word, _WORDS) if word else "state is empty"
            self.causes.append(cause if "?" in cause else f"{cause}; import only runs that have ended")
        return ending

    def _instant(self, node: Node | None, text: str, zone: ZoneInfo) -> int | None:
        scheduled = self._moment("scheduled", text, zone)
        if isinstance(scheduled, datetime):
            return self._instants.setdefault((text, zone), int(scheduled.timestamp()))
        if node is None or scheduled is None:
            return None
        instants = self._timetable.times(node.name, scheduled).instants
        if len(instants) == 1:
            return instants[0]
        self.causes.append(f"scheduled needs a time, as {node.name} has {len(instants)} instances that day")
        return None

    def _moment(self, column: str, text: str, zone: ZoneInfo) -> date | None:
        """A plain date only for `scheduled`."""
        try:
            moment = self._times.parse(text)
            if moment.year not in _YEARS:
                raise UsageError(f"is not in the years {_YEARS[0]} to {_YEARS[-1]}")
            if isinstance(moment, datetime):
                return moment if moment.tzinfo else moment.replace(tzinfo=zone)
            if column == "scheduled":
                return moment
            raise UsageError("has no time of day")
        except (UsageError, ValueError) as error:
            cause = error if isinstance(error, UsageError) else "is not a time"
            wrong = f"{column} {text[:40]!r} {cause}" if text else f"{column} is empty"
            self.causes.append(f"{wrong}; write it like 2026-03-01 02:00:00")
            return None
