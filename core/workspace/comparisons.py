"""Reads the reports that comparisons have saved beside their logs."""

from dataclasses import dataclass
from datetime import date
from functools import lru_cache, partial
from operator import attrgetter
from pathlib import Path

from dawnline.core.common.errors import UsageError
from dawnline.core.common.wording import count
from dawnline.core.interfaces.task_kind import task_kind
from dawnline.core.model.states import ACTIVE, PENDING, State
from dawnline.core.tasks.compare.differences import Differences
from dawnline.core.tasks.compare.report import DIFFERENCES_SUFFIX, REPORT_SUFFIX, CompareReport
from dawnline.core.workspace.instances import Instances
from dawnline.core.workspace.views import AttemptView, InstanceView


@dataclass(frozen=True, slots=True)
class ComparisonView:
    """An instance of a comparison, with its report or the reason why it has none."""

    instance: InstanceView
    attempt: AttemptView | None  # It is None while the instance waits, even if it has run before.
    report: CompareReport | None
    no_report_reason: str = ""  # why there is no report; it completes "this instance ..."

    @property
    def id(self) -> str:
        return self.instance.id


class Comparisons:
    """Gives the reports of comparisons to the commands and the console."""

    def __init__(self, instances: Instances) -> None:
        self._instances = instances

    def on_day(self, day: date) -> list[ComparisonView]:
        """Return the comparisons of a day, in order of time. A loop is replaced by its items."""
        found = []
        for each in self._instances.on_day(day):
            if task_kind(each.kind).leaves_report:
                is_by_item = each.items and each.state not in PENDING
                found += self._instances.items(each.key) if is_by_item else [each]
        return [self._view(each) for each in sorted(found, key=attrgetter("time_order"))]

    def get(self, instance: InstanceView, number: int | None = None) -> ComparisonView:
        """Return the instance with the report of attempt `number`, or else of its current attempt."""
        if not task_kind(instance.kind).leaves_report:
            raise UsageError(f"{instance.node} is not a comparison, but {instance.kind}, so it has no report")
        return self._view(next(iter(self._instances.get([instance.key])), instance), number)

    def differences(self, view: ComparisonView) -> Differences | None:
        """Return the differing rows, or None if no rows were compared."""
        if not (view.attempt and view.report and view.report.rows):
            return None
        fetch = partial(view.attempt.fetch, DIFFERENCES_SUFFIX)
        return Differences(_beside_log(view.attempt, DIFFERENCES_SUFFIX), view.report.rows, fetch)

    def _view(self, instance: InstanceView, number: int | None = None) -> ComparisonView:
        if instance.items is not None and instance.state not in PENDING:
            reason = "is a loop, so each item has its own report" if instance.items else "had an empty list"
            return ComparisonView(instance, None, None, reason)
        if number is None and (instance.state in PENDING or instance.dry_run or not instance.attempts):
            return ComparisonView(instance, None, None, _why_not_run(instance))
        attempts = {each.number: each for each in self._instances.attempts(instance.key)}
        attempt = attempts.get(number or instance.attempts)
        if attempt is None:
            raise UsageError(
                f"{instance.id} has had {count(len(attempts), 'attempt')}, and no attempt {number}"
            )
        return ComparisonView(instance, attempt, *_report_or_reason(attempt))


def _beside_log(attempt: AttemptView, suffix: str) -> Path:
    assert attempt.log
    return attempt.log.with_suffix(suffix)


def _report_or_reason(attempt: AttemptView) -> tuple[CompareReport | None, str]:
    """Return the attempt's report, or None and the reason why it has none."""
    if attempt.state in ACTIVE:
        return None, "is still running; the report comes at its end"
    if attempt.log is None:
        reason = f" ({attempt.reason})" if attempt.reason else ""
        return None, f"did not run here, so it has no report{reason}"
    file = _beside_log(attempt, REPORT_SUFFIX)
    if attempt.state is not State.LOST:  # A lost attempt's worker may have sent only a part of the report.
        attempt.fetch(REPORT_SUFFIX)
    try:
        return _read(file, file.stat().st_mtime_ns), ""
    except FileNotFoundError:
        return None, _why_missing(attempt)
    except OSError as error:
        return None, f"has a report that cannot be read: {error}"
    except ValueError:
        return None, f"has a damaged report: {file}"


@lru_cache(1024)
def _read(file: Path, _modified: int) -> CompareReport:
    """Read a report. `_modified` is only a part of the cache's key, so that a changed file is read again."""
    return CompareReport.from_json(file.read_bytes())


def _why_not_run(instance: InstanceView) -> str:
    if instance.dry_run:
        return "is skipped, and compares nothing"
    if instance.attempts:
        return f"waits to run again, so the report of attempt {instance.attempts} is out of date"
    if instance.state in PENDING:
        return "has not run yet"
    return f"never ran: {instance.reason or instance.state}"


def _why_missing(attempt: AttemptView) -> str:
    """Explain a missing report. Exit codes are 0 for passed, 1 for differs, and 3 for could not compare."""
    if attempt.state is State.KILLED:
        return "was killed before it had a report"
    if attempt.reason and attempt.exit_code in (1, 3):
        return f"has no report, or it has been deleted; it failed: {attempt.reason}"
    if attempt.reason or attempt.exit_code not in (0, 1, 3):
        return f"ended without a report: {attempt.reason or f'exit code {attempt.exit_code}'}"
    if attempt.exit_code and attempt.log and (attempt.mirror or attempt.log.exists()):
        return "failed before it had a report, or that has been deleted; its log tells which"
    return "has lost its report: the file has been deleted"
