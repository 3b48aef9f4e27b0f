"""Runs one comparison, from opening its sides to making its report."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import ExitStack, suppress
from dataclasses import replace
from decimal import Decimal
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

from dawnline.core.common.error_chain import is_caused_by
from dawnline.core.common.errors import DawnlineError
from dawnline.core.interfaces.session import BusyError, NoAnswerError
from dawnline.core.tasks.compare import csv_alignment, metrics
from dawnline.core.tasks.compare.aggregates import SideAggregates
from dawnline.core.tasks.compare.column_pairs import (
    ColumnLayout,
    column_mapping,
    find_column,
    match_columns,
    plan_columns,
)
from dawnline.core.tasks.compare.columns import CompareError, TableColumn
from dawnline.core.tasks.compare.crashes import cause_of
from dawnline.core.tasks.compare.definition import ColumnMetric, RowsRule, SqlMetric
from dawnline.core.tasks.compare.differences import Differences
from dawnline.core.tasks.compare.parameters import ParameterResolver
from dawnline.core.tasks.compare.progress import CompareProgress
from dawnline.core.tasks.compare.recovery import RunningQueries
from dawnline.core.tasks.compare.report import CompareReport, Measure, RowsResult
from dawnline.core.tasks.compare.request import CompareWork
from dawnline.core.tasks.compare.result_table import ResultTableWriter
from dawnline.core.tasks.compare.rows import RowMatcher
from dawnline.core.tasks.compare.scratch_database import ScratchDatabase
from dawnline.core.tasks.compare.sides import side_class_for
from dawnline.core.tasks.compare.sides.side import QueryAnswer, RowsToMatch, Side
from dawnline.core.tasks.compare.thresholds import measure

T = TypeVar("T")

_PAUSE_SECONDS = 0.2


class Comparison:
    """One run of a comparison. If it has a `rows` rule, it writes the file `differences`."""

    def __init__(
        self, work: CompareWork, root: Path, differences: Path, queries: RunningQueries | None = None
    ) -> None:
        self._work = work
        self._queries = queries or RunningQueries(work, record=None)
        self._task = work.task
        self._root = root
        self._differences_file = differences
        self._resolver = ParameterResolver(work, root)
        self.progress = CompareProgress()
        self._sides: list[Side] = []
        self._interruptible: list[Side | ScratchDatabase | ResultTableWriter] = []
        self._warnings: list[str] = []
        self.query_may_be_running = False  # It is true if a server never said how a query ended.

    def run(self) -> CompareReport:
        """Return the report. An error does not raise: it is in the report, which then fails."""
        began = time.monotonic()
        task = self._task
        describe = self._resolver.describe
        report = CompareReport(passed=False, source=describe(task.source), target=describe(task.target))
        try:
            with ExitStack() as stack:
                report = self._compare(report, self._open(stack))
            if task.rows and task.rows.store and report.rows:
                self.progress.begin(f"storing the differences on {task.rows.store.connection}")
                origin = self._resolver.origin("store", task.rows.store)
                writer = ResultTableWriter(origin, self._work, partial(self._queries.set_handle, "store"))
                self._interruptible = [writer]
                differences = Differences(self._differences_file, report.rows)
                self._retry_while_busy(lambda: writer.store(differences, self.progress))
        except Exception as error:
            self.query_may_be_running = is_caused_by(error, NoAnswerError)
            report = replace(report, passed=False, error=self._resolver.mask(cause_of(error)))
        warnings = [f"the {side.role}: {text}" for side in self._sides for text in side.warnings]
        warnings += self._warnings
        seconds = round(time.monotonic() - began, 3)
        return replace(report, warnings=list(map(self._resolver.mask, warnings)), seconds=seconds)

    def interrupt(self) -> None:
        """Stop the work. Another thread calls this again and again, until `run` has returned."""
        self.progress.stopped.set()
        for each in list(self._interruptible):
            with suppress(Exception):  # Its connection may be closing.
                each.interrupt()

    def _open(self, stack: ExitStack) -> ScratchDatabase:
        """Create the scratch database and open both sides. `stack` closes them."""
        task = self._task
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="dawnline-compare-")))
        key = task.rows.key if task.rows else ()
        target_key = tuple(column_mapping(task.rows).get(name, name) for name in key)
        origins = [
            self._resolver.origin("source", task.source, key),
            self._resolver.origin("target", task.target, target_key),
        ]
        with ThreadPoolExecutor(1) as pool:  # The drivers are imported while DuckDB starts.
            side_classes = pool.map(side_class_for, origins)
            scratch = ScratchDatabase(folder, self._root, self._work.timezone, self.progress)
            stack.callback(scratch.close)
        for side_class, origin in zip(side_classes, origins, strict=True):
            side = side_class(origin, scratch)
            side.record_query = partial(self._queries.set_handle, origin.role)
            self._sides.append(side)
            stack.callback(side.close)
        self._interruptible = [scratch, *self._sides]
        self._on_both_sides(lambda side: self._retry_while_busy(side.open))
        scratch.prepare_for_columns(max(len(side.columns) for side in self._sides))
        return scratch

    def _compare(self, report: CompareReport, scratch: ScratchDatabase) -> CompareReport:
        task = self._task
        source, target = self._sides
        target_columns = self._pair_columns()
        if task.shard_key and source.origin.table:
            shard_key = find_column(task.shard_key, source.columns, "source", "shard key").name
            source.origin = replace(source.origin, shard_key=shard_key)
        # The rules are built first, so that a mistake in them shows before any long read.
        rules = {
            metric: list(metrics.rules_of(metric, source, target, target_columns))
            for metric in task.metrics
            if isinstance(metric, ColumnMetric)
        }
        rows = None
        if task.rows:
            rows, counts = self._match_rows(task.rows, self._layout(task.rows), scratch)
        else:
            self.progress.begin("counting rows")
            counts = self._on_both_sides(lambda side: side.count() if side.origin.table else None)
        report = replace(report, source_rows=counts[0], target_rows=counts[1], rows=rows)
        report = self._with_counts(replace(report, metrics=self._measure(rules, counts, scratch)))
        return replace(report, passed=all(each.passed for each in (*report.measures, rows) if each))

    def _pair_columns(self) -> dict[str, TableColumn]:
        """Tell each side about the other's columns. Return the target's columns, by the source's names."""
        source, target = self._sides
        both_ways = ((source, target), (target, source))
        # A CSV without a header copies the other side's column names, so that other side goes first.
        for side, other in sorted(both_ways, key=lambda sides: sides[0].origin.csv.header is False):
            csv_alignment.decide_header(self._task, side, other)
        for side, other in both_ways:
            csv_alignment.decide_exported_text(side, other, self._other_columns(side))
        for side in self._sides:
            side.set_other_columns(self._other_columns(side))
        for side, other in both_ways:
            csv_alignment.decide_blank_rows(side, other)
        return self._other_columns(source)

    def _other_columns(self, side: Side) -> dict[str, TableColumn]:
        """Return the other side's columns, by this side's names."""
        source, target = self._sides
        target_columns = match_columns(source.columns, target.columns, column_mapping(self._task.rows))
        if side is source:
            return target_columns
        return {
            target_columns[each.name].name: each for each in source.columns if each.name in target_columns
        }

    def _layout(self, rule: RowsRule) -> ColumnLayout:
        """Return the columns that the rule compares, with the types that their data really has."""
        layout = plan_columns(rule, self._sides[0].columns, self._sides[1].columns)
        actual = self._on_both_sides(lambda side: side.with_actual_types(layout.columns_of(side.role)))
        pairs = [
            replace(pair, source=source, target=target)
            for pair, source, target in zip(layout.pairs, *actual, strict=True)
        ]
        for pair in pairs:
            pair.check_types()
        self._warnings += layout.warnings + [
            f"{pair.source.name} has a time zone on one side only; the other is read in {self._work.timezone}"
            for pair in pairs
            if pair.source.kind is pair.target.kind and pair.source.has_zone != pair.target.has_zone
        ]
        return replace(layout, pairs=pairs)

    def _match_rows(
        self, rule: RowsRule, layout: ColumnLayout, scratch: ScratchDatabase
    ) -> tuple[RowsResult, Sequence[int | None]]:
        """Run the `rows` rule. Return its result, and the row counts of the source and the target."""
        source, target = self._sides
        self.progress.begin("reading both sides")
        sides = None
        # Two tables on one server can be joined there, so that equal rows need not be downloaded.
        if rule.key and not any(pair.leniency for pair in layout.pairs[: layout.key_width]):
            columns = [(pair.source, pair.target) for pair in layout.pairs]
            sides = source.load_unequal_rows(target, layout.key_width, columns)
        if sides is None:
            loaded = self._on_both_sides(lambda side: side.load(layout.columns_of(side.role)))
            sides = RowsToMatch(loaded[0], loaded[1], equal=0)
        self.progress.begin("matching rows")
        matcher = RowMatcher(scratch, rule, layout, sides)
        return matcher.run(self._differences_file), [matcher.source_rows, matcher.target_rows]

    def _measure(
        self,
        rules: dict[ColumnMetric, list[metrics.MetricRule]],
        counts: Sequence[int | None],
        scratch: ScratchDatabase,
    ) -> list[Measure]:
        """Compute all the metrics. `counts` are the row counts of the source and the target."""
        if self._task.metrics:
            self.progress.begin("computing the metrics")
        all_rules = [rule for each in rules.values() for rule in each]
        self._warnings += [
            f"{rule.name} is compared as text, in which 9 follows 10, because not all its values are numbers"
            for rule in all_rules
            if rule.may_misorder_numbers
        ]

        def aggregates_of(side: Side) -> SideAggregates:
            requests = [request for rule in all_rules for request in rule.requests(side.role).values()]
            return SideAggregates(side, counts[self._sides.index(side)] or 0, requests)

        both_sides = self._on_both_sides(aggregates_of)
        found: list[Measure] = []
        for metric in self._task.metrics:
            if isinstance(metric, SqlMetric):
                measures = [self._measure_queries(metric, scratch)]
            else:
                measures = [metrics.judge(rule, both_sides) for rule in rules[metric]]
            self._warnings += [text for each in measures for text in metrics.warnings_about(each, metric)]
            found += measures
        return found

    def _measure_queries(self, metric: SqlMetric, scratch: ScratchDatabase) -> Measure:
        def run_query(side: Side) -> QueryAnswer:
            sql = getattr(metric, f"{side.role}_sql")
            dataset = getattr(self._task, side.role)
            return side.query_value(self._resolver.sql(sql, dataset))

        try:
            source, target = self._on_both_sides(run_query)
        except DawnlineError as error:
            raise CompareError(f"{metric.name}: {error}") from error
        found = metrics.judge_answers(metric, source, target, scratch)
        if found.difference is not None:
            return found
        mask = self._resolver.mask  # A value that is not a number may be a secret.
        return replace(
            found, source=found.source and mask(found.source), target=found.target and mask(found.target)
        )

    def _with_counts(self, report: CompareReport) -> CompareReport:
        """Return the report with the results of the `min_rows` and `row_count` rules."""
        task = self._task
        source = report.source_rows
        target = report.target_rows
        if source is None or target is None:
            return report
        if not (source or target or task.min_rows):
            self._warnings.append("both sides are empty; min_rows would make that a failure")
        if task.min_rows:
            within = f"at least {task.min_rows}"
            enough = min(source, target) >= task.min_rows
            report = replace(
                report, min_rows=Measure("min_rows", str(source), str(target), None, within, enough)
            )
        if task.row_count:
            report = replace(
                report, row_count=measure("row_count", Decimal(source), Decimal(target), task.row_count)
            )
        return report

    def _on_both_sides(self, action: Callable[[Side], T]) -> list[T]:
        """Run the action on both sides at once. If one fails, the other is stopped."""
        with ThreadPoolExecutor(2) as pool:
            futures = {pool.submit(action, side): side for side in self._sides}
            done, running = wait(futures, return_when=FIRST_EXCEPTION)
            while running:
                self.interrupt()
                running = wait(running, _PAUSE_SECONDS).not_done
        for future, side in futures.items():
            if future in done and isinstance(error := future.exception(), DawnlineError):
                prefix = "" if str(error).startswith(f"the {side.role}") else f"the {side.role}: "
                raise CompareError(f"{prefix}{error}") from error
        return [future.result() for future in futures]

    def _retry_while_busy(self, action: Callable[[], None]) -> None:
        """Run the action, and try again for as long as its database is locked."""
        has_logged = False
        while True:
            try:
                return action()
            except BusyError as error:
                if not has_logged:
                    self.progress.begin(
                        f"waiting for a database that is busy: {self._resolver.mask(str(error))}"
                    )
                has_logged = True
                self.progress.stopped.wait(_PAUSE_SECONDS)
                self.progress.raise_if_stopped()
