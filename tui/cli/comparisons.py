"""Commands that compare data, and that show what a comparison found."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dawnline.core.errors import DawnlineError, RefusedError, UsageError
from dawnline.core.plain_text import one_line
from dawnline.core.project.compare_definitions import CompareTask
from dawnline.core.tasks.compare.crashes import cause_of
from dawnline.core.wording import count
from dawnline.tui.cli.files import load
from dawnline.tui.cli.options import Bizdate, Day, Id, Json, NodeName, chosen_day, open_workspace, root_of
from dawnline.tui.cli.output import complain, note, print_json, say
from dawnline.tui.cli.signals import caught_signals

if TYPE_CHECKING:
    from dawnline.core.tasks.compare.differences import Differences
    from dawnline.core.tasks.compare.report import Report

Csv = Annotated[Path | None, typer.Option("--csv", metavar="FILE", help="Write every differing row to FILE.")]
_TONES = {"plain": "", "good": "green", "bad": "red", "warning": "yellow"}


def compare(
    context: typer.Context,
    node: NodeName,
    day: Day = None,
    bizdate: Bizdate = None,
    json: Json = False,
    csv: Csv = None,
) -> None:
    """Run a comparison node now, from the files.

    Nothing is recorded. It exits 0 if all rules pass, 1 if the data differs, and 3 if it could not compare.

    dawnline compare compare_ledger
    dawnline compare compare_ledger --day yesterday --csv differences.csv
    """
    with _crash_as_error(), _stoppable("Stopped: it did not finish."):
        from dawnline.core.workspace.comparing import compare_now
        from dawnline.core.workspace.file_jobs import job_to_test

        job = job_to_test(root_of(context), load(context), node, partial(chosen_day, day, bizdate))
        if csv and isinstance(job.node.task, CompareTask) and not job.node.task.rows:
            raise _no_rows(job.node.name)
        with _progress_line() as (watch, finish), compare_now(job, watch) as (found, differences):
            finish()
            code = _tell({"id": job.instance}, found, differences, csv, json=json)
    raise typer.Exit(code)


def report(
    context: typer.Context,
    id: Id,
    attempt: Annotated[int | None, typer.Option(metavar="N", min=1, help="By default, the last.")] = None,
    json: Json = False,
    csv: Csv = None,
) -> None:
    """Print the report that a comparison's instance has left.

    It exits 0 if every rule passed, 1 if the data differed, and 3 if it could not compare or has no report.

    dawnline report compare_ledger
    dawnline report compare_ledger@2026-03-01 --attempt 1 --csv differences.csv
    """
    workspace = open_workspace(context, quiet=True)
    view = workspace.comparisons.get(workspace.instances.find(id), attempt)
    if not (view.attempt and view.report):
        earlier = view.instance.attempts and not view.attempt
        way_out = f"; --attempt {view.instance.attempts} shows it" if earlier else ""
        raise RefusedError(f"{view.id} {view.absence}{way_out}")
    if csv and not (view.report.rows or view.report.error):
        raise _no_rows(view.instance.node)
    with _crash_as_error(), _stoppable("Stopped."):
        which: dict[str, object] = {"id": view.id, "attempt": view.attempt.number}
        code = _tell(which, view.report, workspace.comparisons.differences(view), csv, json=json)
    raise typer.Exit(code)


def _no_rows(node: str) -> UsageError:
    return UsageError(f"{node} has no `rows` rule, so there are no differing rows for --csv")


def _tell(
    which: dict[str, object],
    found: "Report",
    differences: "Differences | None",
    csv: Path | None,
    *,
    json: bool,
) -> int:
    """Returns the exit code."""
    from dawnline.core.tasks.compare.summary import summary_lines, verdict

    written = None
    if csv and differences:
        try:
            differences.export(csv)
            written = f"Wrote {count(differences.count(), 'differing row')} to {csv}."
        except DawnlineError as error:  # what may have taken an hour to find is still told
            found = replace(found, passed=False, error="; ".join(filter(None, (found.error, str(error)))))
    if json:
        print_json(which | asdict(found))
    else:
        *lines, last = summary_lines(found)
        say((str(which["id"]), "bold"), f"  attempt {which['attempt']}" if "attempt" in which else "")
        for text, tone in lines:
            say((text, _TONES[tone]))
        if differences and differences.count():
            _print_first(differences, exported=bool(csv))
        if not found.error:
            say((last.text, f"bold {_TONES[last.tone]}"))
    if csv:
        note(written or f"Nothing was exported to {csv}.")
    if found.error:
        sys.stdout.flush()
        complain(verdict(found), prefix=True)
    return 3 if found.error else 0 if found.passed else 1


def _print_first(differences: "Differences", *, exported: bool) -> None:
    from dawnline.core.tasks.compare.summary import row_line

    try:
        rows = differences.first_rows()
    except DawnlineError as error:
        note(f"No rows to show: {error}")
        return
    say(("\nDiffering rows", "bold"), ("  source ≠ target", "dim"))
    for row in rows:
        say(f"  {row_line(row, differences.rows)}")
    if more := differences.count() - len(rows):
        say((f"  and {more:,} more" + "; --csv FILE exports them all" * (not exported), "dim"))
    say()


@contextmanager
def _crash_as_error() -> Iterator[None]:
    """Python would exit with 1 after an unexpected exception, and 1 means that the data differs."""
    try:
        yield
    except (DawnlineError, OSError, typer.Exit):
        raise
    except Exception as error:
        raise RefusedError(f"could not compare: {cause_of(error)}") from error


@contextmanager
def _stoppable(farewell: str) -> Iterator[None]:
    with caught_signals(interrupting=True) as caught:
        try:
            yield
        except BaseException:  # DuckDB turns an interrupt into an error of its own
            if not caught:
                raise
            note(farewell)
            raise typer.Exit(128 + caught[0]) from None


@contextmanager
def _progress_line() -> Iterator[tuple[Callable[[object], None], Callable[[], None]]]:
    """What shows the progress on a terminal, and what takes it away."""
    if not sys.stderr.isatty():
        yield lambda _: None, lambda: None
        return
    from rich.console import Console
    from rich.live import Live
    from rich.spinner import Spinner
    from rich.text import Text

    began, spinner = time.monotonic(), Spinner("line", style="cyan")
    live = Live(
        spinner, console=Console(stderr=True), auto_refresh=False, transient=True, redirect_stdout=False
    )

    def watch(progress: object) -> None:
        spinner.text = Text.assemble(one_line(str(progress)), (f"  {time.monotonic() - began:.0f}s", "dim"))
        live.refresh()

    with live:
        yield watch, live.stop
