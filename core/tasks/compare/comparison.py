"""One comparison, from opening its sides to its report."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import ExitStack, suppress
from dataclasses import replace
from decimal import Decimal
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

from dawnline.core.connections.database import BusyError, NoAnswerError
from dawnline.core.error_chain import is_caused_by
from dawnline.core.errors import DawnlineError
from dawnline.core.project.compare_definitions import ColumnMetric, RowsRule, SqlMetric
from dawnline.core.tasks.compare import csv_alignment, metrics
from dawnline.core.tasks.compare.columns import Column, CompareError
from dawnline.core.tasks.compare.crashes import cause_of
from dawnline.core.tasks.compare.differences import Differences
from dawnline.core.tasks.compare.pairing import Layout, counterparts, find, lay_out, mapping_of
from dawnline.core.tasks.compare.progress import Progress
from dawnline.core.tasks.compare.report import Measure, Report, RowsResult
from dawnline.core.tasks.compare.resolving import Resolver
from dawnline.core.tasks.compare.rows import RowMatcher
from dawnline.core.tasks.compare.sides import side_for
from dawnline.core.tasks.compare.sides.side import Narrowed, Side
from dawnline.core.tasks.compare.storing import Storer
from dawnline.core.tasks.compare.tallies import Tally
from dawnline.core.tasks.compare.thresholds import measure
from dawnline.core.tasks.compare.work import CompareWork
from dawnline.core.tasks.compare.workbench import Workbench

T = TypeVar("T")

_PAUSE_SECONDS = 0.2


class Comparison:
    """`differences` is the file to write, if it has a `rows` rule."""

    def __init__(self, work: CompareWork, root: Path, differences: Path) -> None:
        self._work, self._task, self._root, self._file = work, work.task, root, differences
        self._resolver = Resolver(work, root)
        self.progress = Progress()
        self._sides: list[Side] = []
        self._busy: list[Side | Workbench | Storer] = []
        self._warnings: list[str] = []
        self.may_have_left_work = False  # A server never said how a query ended.

    def run(self) -> Report:
        """A failure to compare is in the report, and fails it."""
        began, task = time.monotonic(), self._task
        report = Report(False, self._resolver.described(task.source), self._resolver.described(task.target))
        try:
            with ExitStack() as stack:
                report = self._compare(report, self._open(stack))
            if task.rows and task.rows.store and report.rows:
                self.progress.begin(f"storing the differences on {task.rows.store.connection}")
                storer = Storer(self._resolver.origin("store", task.rows.store), self._work)
                self._busy = [storer]
                differences = Differences(self._file, report.rows)
                self._when_free(lambda: storer.store(differences, self.progress))
        except Exception as error:
            self.may_have_left_work = is_caused_by(error, NoAnswerError)
            report = replace(report, passed=False, error=self._resolver.mask(cause_of(error)))
        warnings = [
            f"the {side.role}: {text}" for side in self._sides for text in side.warnings
        ] + self._warnings
        seconds = round(time.monotonic() - began, 3)
        return replace(report, warnings=list(map(self._resolver.mask, warnings)), seconds=seconds)

    def interrupt(self) -> None:
        """Called from another thread, again and again until `run` has returned."""
        self.progress.stopped.set()
        for each in list(self._busy):
            with suppress(Exception):  # it may be closing
                each.interrupt()

    def _open(self, stack: ExitStack) -> Workbench:
        task = self._task
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="dawnline-compare-")))
        workbench = Workbench(folder, self._root, self._work.timezone, self.progress)
        stack.callback(workbench.close)
        key = task.rows.key if task.rows else ()
        mapped = tuple(mapping_of(task.rows).get(name, name) for name in key)
        for role, dataset, expected in (("source", task.source, key), ("target", task.target, mapped)):
            self._sides.append(side_for(self._resolver.origin(role, dataset, expected), workbench))
            stack.callback(self._sides[-1].close)
        self._busy = [workbench, *self._sides]
        self._on_both(lambda side: self._when_free(side.open))
        return workbench

    def _compare(self, report: Report, workbench: Workbench) -> Report:
        task, (source, target) = self._task, self._sides
        others = self._pair_columns()
        if task.shard_key and source.origin.table:
            shard_key = find(task.shard_key, source.columns, "source", "shard key").name
            source.origin = replace(source.origin, shard_key=shard_key)
        # Mistakes in the rules show before any long reading.
        rules = {
            m: list(metrics.rules_of(m, source, target, others))
            for m in task.metrics
            if isinstance(m, ColumnMetric)
        }
        rows = None
        if task.rows:
            rows, counts = self._match_rows(task.rows, self._layout(task.rows), workbench)
        else:
            self.progress.begin("counting rows")
            counts = self._on_both(lambda side: side.count() if side.origin.table else None)
        report = replace(report, source_rows=counts[0], target_rows=counts[1], rows=rows)
        report = self._with_counts(replace(report, metrics=self._measure(rules, counts, workbench)))
        return replace(report, passed=all(each.passed for each in (*report.measures, rows) if each))

    def _pair_columns(self) -> dict[str, Column]:
        """Let each side adapt to the other. Return the target's columns, by the source's names."""
        source, target = self._sides
        both_ways = ((source, target), (target, source))
        # A side that has a header is checked before the other one takes its names.
        for side, other in sorted(both_ways, key=lambda two: two[0].origin.csv.header is False):
            csv_alignment.settle_header(self._task, side, other)
        for side, other in both_ways:
            csv_alignment.settle_exported_text(side, other, self._counterparts(side))
        for side in self._sides:
            side.learn(self._counterparts(side))
        for side, other in both_ways:
            csv_alignment.settle_blank_rows(side, other)
        return self._counterparts(source)

    def _counterparts(self, side: Side) -> dict[str, Column]:
        """Return the other side's columns, by this side's names."""
        source, target = self._sides
        others = counterparts(source.columns, target.columns, mapping_of(self._task.rows))
        if side is source:
            return others
        return {others[each.name].name: each for each in source.columns if each.name in others}

    def _layout(self, rule: RowsRule) -> Layout:
        layout = lay_out(rule, self._sides[0].columns, self._sides[1].columns)
        settled = self._on_both(lambda side: side.settled([getattr(p, side.role) for p in layout.pairs]))
        pairs = [replace(p, source=s, target=t) for p, s, t in zip(layout.pairs, *settled, strict=True)]
        for pair in pairs:
            pair.forms("c0", "c0")  # only to refuse types that cannot be compared
        self._warnings += layout.warnings + [
            f"{pair.source.name} has a time zone on one side only; the other is read in {self._work.timezone}"
            for pair in pairs
            if pair.source.kind is pair.target.kind and pair.source.has_zone != pair.target.has_zone
        ]
        return replace(layout, pairs=pairs)

    def _match_rows(
        self, rule: RowsRule, layout: Layout, workbench: Workbench
    ) -> tuple[RowsResult, Sequence[int | None]]:
        source, target = self._sides
        self.progress.begin("reading both sides")
        sides = None
        if rule.key and not any(pair.leniency for pair in layout.pairs[: layout.key]):
            with_whom = [(pair.source, pair.target) for pair in layout.pairs]
            sides = source.narrow(target, layout.key, with_whom)
        if sides is None:
            loaded = self._on_both(lambda side: side.load([getattr(p, side.role) for p in layout.pairs]))
            sides = Narrowed(loaded[0], loaded[1], 0)
        self.progress.begin("matching rows")
        matcher = RowMatcher(workbench, rule, layout, sides)
        return matcher.run(self._file), [matcher.source_rows, matcher.target_rows]

    def _measure(
        self,
        rules: dict[ColumnMetric, list[metrics.Rule]],
        counts: Sequence[int | None],
        workbench: Workbench,
    ) -> list[Measure]:
        if self._task.metrics:
            self.progress.begin("working out the metrics")
        every = [rule for each in rules.values() for rule in each]
        self._warnings += [
            f"{rule.name} is compared as text, in which 9 follows 10, because not all its values are numbers"
            for rule in every
            if rule.may_misorder_numbers
        ]
        tallies = self._on_both(
            lambda side: Tally(
                side,
                counts[self._sides.index(side)] or 0,
                [need for rule in every for need in rule.needs(side.role).values()],
            )
        )
        found: list[Measure] = []
        for metric in self._task.metrics:
            if isinstance(metric, SqlMetric):
                own = [self._ask(metric, workbench)]
            else:
                own = [metrics.judge(rule, tallies) for rule in rules[metric]]
            self._warnings += [text for each in own for text in metrics.warnings_about(each, metric)]
            found += own
        return found

    def _ask(self, metric: SqlMetric, workbench: Workbench) -> Measure:
        try:
            source, target = self._on_both(
                lambda side: side.ask(
                    self._resolver.sql(getattr(metric, f"{side.role}_sql"), getattr(self._task, side.role))
                )
            )
        except DawnlineError as error:
            raise CompareError(f"{metric.name}: {error}") from error
        found, mask = metrics.judge_answers(metric, source, target, workbench), self._resolver.mask
        if found.difference is not None:
            return found
        return replace(
            found, source=found.source and mask(found.source), target=found.target and mask(found.target)
        )

    def _with_counts(self, report: Report) -> Report:
        task, source, target = self._task, report.source_rows, report.target_rows
        if source is None or target is None:
            return report
        if not (source or target or task.min_rows):
            self._warnings.append("both sides are empty; min_rows would make that a failure")
        if task.min_rows:
            within, enough = f"at least {task.min_rows}", min(source, target) >= task.min_rows
            report = replace(
                report, min_rows=Measure("min_rows", str(source), str(target), None, within, enough)
            )
        if task.row_count:
            report = replace(
                report, row_count=measure("row_count", Decimal(source), Decimal(target), task.row_count)
            )
        return report

    def _on_both(self, action: Callable[[Side], T]) -> list[T]:
        """At once. If one fails, the other is stopped."""
        with ThreadPoolExecutor(2) as pool:
            futures = {pool.submit(action, side): side for side in self._sides}
            done, going = wait(futures, return_when=FIRST_EXCEPTION)
            while going:
                self.interrupt()
                going = wait(going, _PAUSE_SECONDS).not_done
        for future, side in futures.items():
            if future in done and isinstance(error := future.exception(), DawnlineError):
                prefix = "" if str(error).startswith(f"the {side.role}") else f"the {side.role}: "
                raise CompareError(f"{prefix}{error}") from error
        return [future.result() for future in futures]

    def _when_free(self, action: Callable[[], None]) -> None:
        told = False
        while True:
            try:
                return action()
            except BusyError as error:
                if not told:
                    self.progress.begin(
                        f"waiting for a database that is busy: {self._resolver.mask(str(error))}"
                    )
                told = True
                self.progress.stopped.wait(_PAUSE_SECONDS)
                self.progress.go_on()
