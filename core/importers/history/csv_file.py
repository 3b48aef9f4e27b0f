"""Reads past runs from a CSV file, as other schedulers and spreadsheets write it."""

import csv
import io
from collections.abc import Iterator, Mapping
from datetime import date, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

from dawnline.core.common.csv_layout import best_sample
from dawnline.core.common.errors import Mistake, ProjectError, UsageError
from dawnline.core.common.limits import HISTORY_BYTES
from dawnline.core.common.mistakes import Mistakes, Place, read_text
from dawnline.core.common.names import closest_name, fold, unknown_name_message
from dawnline.core.common.time_zones import day_of
from dawnline.core.importers.history.times import TimeReader
from dawnline.core.model.definitions import Node
from dawnline.core.model.past_run import Ending, PastRun
from dawnline.core.scheduling.timetable import Timetable

COLUMNS = ("node", "scheduled", "started", "finished", "state")
_SYNONYMS: dict[Ending, tuple[str, ...]] = {
    "succeeded": ("success", "successful", "succeed", "ok", "done", "complete", "completed"),
    "failed": ("failure", "fail", "error", "timeout", "timed_out"),
    "killed": ("kill", "cancelled", "canceled", "aborted", "terminated", "stopped"),
    "lost": ("crashed", "zombie"),
}
_ENDINGS = {word: ending for ending, words in _SYNONYMS.items() for word in (ending, *words)}
_HEADER_SEARCH_LINES = 20  # The header must be within this many lines.
_MOST_GUESSES = 50  # Each "did you mean" compares all the node names, which is slow.
_CLOCK_SKEW = 300  # The other scheduler's clock may be ahead by this many seconds.
_YEARS = range(1970, 3000)


def read_history(path: Path, nodes: Mapping[str, Node], now: float) -> dict[str, list[PastRun]]:
    """Return the past runs of each node. Raise ProjectError with every mistake."""
    report = Mistakes()
    runs: dict[str, list[PastRun]] = {}
    text = read_text(Path(), str(path), report, most_bytes=HISTORY_BYTES)
    if text is not None:
        reader = _RowReader(nodes, text, now)
        for line, cells in _rows(text, str(path), report):
            if row := reader.read(cells):
                node, run = row
                runs.setdefault(node, []).append(run)
            while reader.causes:
                report.add(Place(str(path), line), reader.causes.pop())
    if report.mistakes:
        raise ProjectError(report.mistakes)
    return runs


def _rows(text: str, file: str, report: Mistakes) -> Iterator[tuple[int, list[str]]]:
    """Yield the line on which each row starts, and its cells in the order of COLUMNS."""
    header_line, delimiter, header = _header(text, file)
    positions = [header.index(column) for column in COLUMNS]
    width = max(positions) + 1
    line = header_line + 1
    below_header = "".join(text.split("\n", header_line)[header_line:])
    rows = csv.reader(io.StringIO(below_header), delimiter=delimiter, skipinitialspace=True)
    try:
        for row in rows:
            row += [""] * (width - len(row))
            cells = [row[position].strip() for position in positions]
            has_only_first_cell = sum(map(bool, cells)) == 1 and not any(row[1:])
            if has_only_first_cell:
                cause = f"expected cells with {delimiter!r} between them; delete the line if it is a note"
                report.add(Place(file, line), cause)
            elif any(cells) and not _is_header(cells):
                yield line, cells
            # An extra cell that holds whole rows means a missing quote. Those rows would be lost silently.
            if row[width:] and any(
                "\n" in cell and cell.count(delimiter) >= len(COLUMNS) for cell in row[width:]
            ):
                report.add(Place(file, line), "a quote that opens here takes in the next rows; close it")
            line = header_line + rows.line_num + 1
    except csv.Error as error:
        report.add(Place(file, line), f"this is not CSV ({error}); look for a quote that is not closed")


def _is_header(cells: list[str]) -> bool:
    """Return whether a row repeats the header, as in joined files. It may start with a byte-order mark."""
    return all(
        cell.strip('\ufeff"').lower() == column for cell, column in zip(cells[:2], COLUMNS, strict=False)
    )


def _header(text: str, file: str) -> tuple[int, str, list[str]]:
    """Return the header's line, the delimiter and the names. Raise ProjectError if a column is missing."""
    # The quotes are dropped, so that a stray one in a title cannot hide the header.
    lines = [line.replace('"', "") for line in text.split("\n", _HEADER_SEARCH_LINES)[:_HEADER_SEARCH_LINES]]
    try:
        sample = best_sample(lines, COLUMNS)
    except csv.Error as error:
        raise ProjectError([Mistake(file, 1, f"this is not CSV ({error})")]) from error
    header = sample.header(COLUMNS)
    line = header.first_line if header else 1
    names = [name.lower() for name in header.cells] if header else []
    causes = [f"the column {column!r} is there twice" for column in COLUMNS if names.count(column) > 1]
    missing = [column for column in COLUMNS if column not in names]
    if len(missing) == len(COLUMNS):
        causes.append(f"there is no header; begin the file with the line {','.join(COLUMNS)}")
    else:
        for column in missing:
            similar = closest_name(column, set(names) - set(COLUMNS))
            causes.append(f"the column {column!r} is missing" + (f"; is it {similar!r}?" if similar else ""))
    if causes:
        raise ProjectError([Mistake(file, line, cause) for cause in causes])
    return line, sample.delimiter, names


class _RowReader:
    """Turns the cells of a row into a past run, and collects what is wrong with them."""

    def __init__(self, nodes: Mapping[str, Node], text: str, now: float) -> None:
        self.causes: list[str] = []  # These say what is wrong with the last row.
        self._nodes = nodes
        self._times = TimeReader(text)
        self._timetable = Timetable(nodes)
        self._latest_allowed = now + _CLOCK_SKEW
        self._nodes_by_folded_name = {fold(name): node for name, node in nodes.items()}
        self._unknown_nodes: dict[str, str] = {}  # the message for each unknown name
        self._scheduled_cache: dict[tuple[str, ZoneInfo], int] = {}

    def read(self, cells: list[str]) -> tuple[str, PastRun] | None:
        """Return the node's name and its run. If the row is invalid, add to `causes` and return None."""
        name, scheduled_text, started_text, finished_text, state = cells
        node = self._node(name)
        ending = self._ending(state)
        zone = ZoneInfo(node.timezone if node else "UTC")
        started = self._parse_time("started", started_text, zone)
        finished = self._parse_time("finished", finished_text, zone)
        cached = self._scheduled_cache.get((scheduled_text, zone))
        scheduled = cached or self._scheduled_time(node, scheduled_text, zone)
        if not (isinstance(started, datetime) and isinstance(finished, datetime)):
            return None
        start = started.timestamp()
        finish = finished.timestamp()
        if finish < start:  # The clocks may have gone back during the run.
            finish = finished.replace(fold=1).timestamp()
        if finish < start:
            self.causes.append(f"it finished ({finished_text}) before it started ({started_text})")
        elif node and finish > self._latest_allowed:
            self.causes.append(
                f"it finished in the future ({finished_text}); a time without an offset is read in {zone.key}"
            )
        elif (
            node
            and scheduled
            and scheduled > self._latest_allowed
            and self._is_after_today(scheduled, zone.key)
        ):
            self.causes.append(f"it is scheduled on a day that has not come yet ({scheduled_text})")
        elif node and ending and scheduled is not None:
            return node.name, PastRun(start, finish, ending, scheduled)
        return None

    def _is_after_today(self, instant: int, zone: str) -> bool:
        """Compare only the days, because the other scheduler may have run today's instance earlier."""
        return day_of(instant, zone) > day_of(self._latest_allowed, zone)

    def _node(self, word: str) -> Node | None:
        node = self._nodes_by_folded_name.get(fold(word))
        if node is None:
            if word not in self._unknown_nodes:
                known = self._nodes if len(self._unknown_nodes) < _MOST_GUESSES else ()
                self._unknown_nodes[word] = (
                    unknown_name_message("node", word, known) if word else "node is empty"
                )
            self.causes.append(self._unknown_nodes[word])
        return node

    def _ending(self, word: str) -> Ending | None:
        ending = _ENDINGS.get(word.lower().replace(" ", "_").replace("-", "_"))
        if ending is None:
            cause = unknown_name_message("state", word, _SYNONYMS) if word else "state is empty"
            has_suggestion = "?" in cause  # as in "did you mean 'failed'?"
            self.causes.append(cause if has_suggestion else f"{cause}; import only runs that have ended")
        return ending

    def _scheduled_time(self, node: Node | None, text: str, zone: ZoneInfo) -> int | None:
        """Return the scheduled time. A date alone is enough if the node has one instance on that day."""
        scheduled = self._parse_time("scheduled", text, zone)
        if isinstance(scheduled, datetime):
            return self._scheduled_cache.setdefault((text, zone), int(scheduled.timestamp()))
        if node is None or scheduled is None:
            return None
        instants = self._timetable.times(node.name, scheduled).instants
        if len(instants) == 1:
            return instants[0]
        self.causes.append(f"scheduled needs a time, as {node.name} has {len(instants)} instances that day")
        return None

    def _parse_time(self, column: str, text: str, zone: ZoneInfo) -> date | None:
        """Parse a cell. Only `scheduled` may be a date with no time of day."""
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
