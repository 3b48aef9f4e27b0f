"""The reports that comparisons have left beside their logs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import lru_cache, partial
from pathlib import Path

from dawnline.core.dispatch.holdups import Holdup, HoldupKind
from dawnline.core.dispatch.states import ACTIVE, PENDING, State
from dawnline.core.errors import UsageError
from dawnline.core.tasks.compare.differences import Differences
from dawnline.core.tasks.compare.report import DIFFERENCES_SUFFIX, REPORT_SUFFIX, Report
from dawnline.core.tasks.compare.summary import finding
from dawnline.core.wording import count
from dawnline.core.workspace.instances import Instances
from dawnline.core.workspace.views import AttemptView, InstanceDetail, InstanceView


@dataclass(frozen=True, slots=True)
class ComparisonView:
    instance: InstanceView
    attempt: AttemptView | None  # None while it waits, even if it has run before
    report: Report | None
    absence: str = ""  # why there is no report; it completes "this instance ..."

    @property
    def id(self) -> str:
        return self.instance.id


class Comparisons:
    def __init__(self, instances: Instances) -> None:
        self._instances = instances

    def on_day(self, day: date) -> list[ComparisonView]:
        """By time."""
        return [self._view(each) for each in self._instances.on_day(day) if each.kind == "compare"]

    def get(self, instance: InstanceView, number: int | None = None) -> ComparisonView:
        """As it stands now, or as one of its attempts left it."""
        if instance.kind != "compare":
            raise UsageError(f"{instance.node} is not a comparison, but {instance.kind}, so it has no report")
        return self._view(next(iter(self._instances.get([instance.key])), instance), number)

    def differences(self, view: ComparisonView) -> Differences | None:
        """None unless rows were compared."""
        if not (view.attempt and view.report and view.report.rows):
            return None
        fetch = partial(view.attempt.fetch, DIFFERENCES_SUFFIX)
        return Differences(_beside_log(view.attempt, DIFFERENCES_SUFFIX), view.report.rows, fetch)

    def explained(self, instances: Sequence[InstanceView]) -> Sequence[InstanceView]:
        """With what each failed comparison found as its reason. A list with none is given back."""
        if not any(_is_unexplained(each) for each in instances if each.kind == "compare"):
            return instances
        return [
            each._replace(reason=self._finding(each)) if _is_unexplained(each) else each for each in instances
        ]

    def explained_detail(self, detail: InstanceDetail) -> InstanceDetail:
        if detail.instance.kind != "compare":
            return detail
        attempts = [replace(each, reason=_reason(each)) for each in detail.attempts]
        return replace(detail, instance=self.explained([detail.instance])[0], attempts=attempts)

    def explained_holdups(self, holdups: Sequence[Holdup]) -> list[Holdup]:
        failed = self._instances.get([each.key for each in holdups if each.kind is HoldupKind.FAILED])
        found = {
            (each.key, HoldupKind.FAILED): self._finding(each) for each in filter(_is_unexplained, failed)
        }
        return [
            replace(each, text=f"failed: {text}") if (text := found.get((each.key, each.kind))) else each
            for each in holdups
        ]

    def _finding(self, instance: InstanceView) -> str | None:
        attempts = self._instances.attempts(instance.key)
        return _reason(attempts[-1]) if attempts else None

    def _view(self, instance: InstanceView, number: int | None = None) -> ComparisonView:
        if number is None and (instance.state in PENDING or not instance.attempts):
            return ComparisonView(instance, None, None, _why_not_run(instance))
        attempts = {each.number: each for each in self._instances.attempts(instance.key)}
        if (attempt := attempts.get(number or instance.attempts)) is None:
            raise UsageError(
                f"{instance.id} has had {count(len(attempts), 'attempt')}, and no attempt {number}"
            )
        return ComparisonView(instance, attempt, *_outcome(attempt))


def _beside_log(attempt: AttemptView, suffix: str) -> Path:
    assert attempt.log
    return attempt.log.with_suffix(suffix)


def _outcome(attempt: AttemptView) -> tuple[Report | None, str]:
    if attempt.state in ACTIVE:
        return None, "is still running; the report comes at its end"
    if attempt.log is None:
        return None, "did not run here, so it has no report" + f" ({attempt.reason})" * bool(attempt.reason)
    file = _beside_log(attempt, REPORT_SUFFIX)
    if attempt.state is not State.LOST:  # its worker may be part way through sending one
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
def _read(file: Path, _modified: int) -> Report:
    return Report.from_json(file.read_bytes())


def _is_unexplained(instance: InstanceView) -> bool:
    return instance.kind == "compare" and instance.state is State.FAILED and not instance.reason


def _reason(attempt: AttemptView) -> str | None:
    if attempt.state is not State.FAILED or attempt.reason:
        return attempt.reason
    report, _ = _outcome(attempt)
    return finding(report) if report else None


def _why_not_run(instance: InstanceView) -> str:
    if instance.attempts:
        return f"waits to run again, so the report of attempt {instance.attempts} is out of date"
    if instance.dry_run:
        return "is skipped, and compares nothing"
    if instance.state in PENDING:
        return "has not run yet"
    return f"never ran: {instance.reason or instance.state}"


def _why_missing(attempt: AttemptView) -> str:
    if attempt.state is State.KILLED:
        return "was killed before it had a report"
    if attempt.reason or attempt.exit_code not in (0, 1, 3):
        return f"ended without a report: {attempt.reason or f'exit code {attempt.exit_code}'}"
    if attempt.exit_code and attempt.log and (attempt.mirror or attempt.log.exists()):
        return "failed before it had a report, or that has been deleted; its log tells which"
    return "has lost its report: the file has been deleted"
