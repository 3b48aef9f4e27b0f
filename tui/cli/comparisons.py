"""Defines the commands that compare data and show what a comparison found."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dawnline.core.common.errors import DawnlineError, RefusedError, UsageError
from dawnline.core.common.plain_text import one_line
from dawnline.core.common.wording import count
from dawnline.core.tasks.compare.crashes import cause_of
from dawnline.tui.cli.file_options import GivenItem, GivenResults
from dawnline.tui.cli.files import load_to_run
from dawnline.tui.cli.options import (
    Bizdate,
    Day,
    Id,
    Item,
    Json,
    NodeName,
    chosen_day,
    find_named,
    open_workspace,
    root_of,
)
from dawnline.tui.cli.output import note, print_error, print_json, say
from dawnline.tui.cli.signals import caught_signals

if TYPE_CHECKING:
    from dawnline.core.tasks.compare.differences import Differences
    from dawnline.core.tasks.compare.report import CompareReport

Csv = Annotated[Path | None, typer.Option("--csv", metavar="FILE", help="Write every differing row to FILE.")]
_STYLE_BY_TONE = {"plain": "", "good": "green", "bad": "red", "warning": "yellow"}


def compare(
    context: typer.Context,
    node: NodeName,
    day: Day = None,
    bizdate: Bizdate = None,
    item: GivenItem = None,
    result: GivenResults = None,
    json: Json = False,
    csv: Csv = None,
) -> None:
    """Run a comparison node now, from the files.

    Nothing is recorded. It exits 0 if all rules pass, 1 if the data differs, and 3 if it could not compare.

    dawnline compare compare_ledger
    dawnline compare compare_ledger --day yesterday --csv differences.csv
    """
    with _crash_as_error(), _stoppable("Stopped: it did not finish."):
        from dawnline.core.tasks.compare.child_process import ComparisonProcess

        with ComparisonProcess() as process:
            from dawnline.core.tasks.compare.request import comparison_of
            from dawnline.core.workspace.compare_once import compare_now
            from dawnline.core.workspace.file_jobs import job_to_test

            choose_day = partial(chosen_day, day, bizdate)
            job = job_to_test(root_of(context), load_to_run(context), node, choose_day, item, result or ())
            if csv and not comparison_of(job).rows:
                raise _no_rows_error(job.node.name)
            with (
                _progress_line() as (show_progress, hide_progress),
                compare_now(process, job, show_progress, with_first_page=not json) as (found, differences),
            ):
                hide_progress()
                code = _print_report({"id": job.instance}, found, differences, csv, json=json)
    raise typer.Exit(code)


def report(
    context: typer.Context,
    id: Id,
    item: Item = None,
    attempt: Annotated[int | None, typer.Option(metavar="N", min=1, help="By default, the last.")] = None,
    json: Json = False,
    csv: Csv = None,
) -> None:
    """Print the report of a comparison's instance.

    It exits 0 if every rule passed, 1 if the data differed, and 3 if it could not compare or has no report.

    dawnline report compare_ledger
    dawnline report compare_ledger@2026-03-01 --attempt 1 --csv differences.csv
    """
    workspace = open_workspace(context, quiet=True)
    view = workspace.comparisons.get(find_named(workspace, id, item), attempt)
    if not (view.attempt and view.report):
        has_earlier_attempt = view.instance.attempts and not view.attempt
        hint = f"; --attempt {view.instance.attempts} shows it" if has_earlier_attempt else ""
        if view.instance.items is not None:
            hint = "; name one with --item" if view.instance.items else ""
        raise RefusedError(f"{view.id} {view.no_report_reason}{hint}")
    if csv and not (view.report.rows or view.report.error):
        raise _no_rows_error(view.instance.node)
    with _crash_as_error(), _stoppable("Stopped."):
        identity: dict[str, object] = {"id": view.id, "attempt": view.attempt.number}
        code = _print_report(identity, view.report, workspace.comparisons.differences(view), csv, json=json)
    raise typer.Exit(code)


def _no_rows_error(node: str) -> UsageError:
    return UsageError(f"{node} has no `rows` rule, so there are no differing rows for --csv")


def _print_report(
    identity: dict[str, object],
    found: "CompareReport",
    differences: "Differences | None",
    csv: Path | None,
    *,
    json: bool,
) -> int:
    """Print the report, export the differences if asked, and return the exit code.

    `identity` holds the instance's `id`, and the `attempt` number if the report was stored.
    """
    from dawnline.core.tasks.compare.summary import summary_lines, verdict

    written = None
    if csv and differences:
        try:
            differences.export(csv)
            written = f"Wrote {count(differences.count(), 'differing row')} to {csv}."
        except DawnlineError as error:  # Still print the report, which may have taken an hour to make.
            found = replace(found, passed=False, error="; ".join(filter(None, (found.error, str(error)))))
    if json:
        print_json(identity | asdict(found))
    else:
        *lines, last = summary_lines(found)
        say(
            (str(identity["id"]), "bold"), f"  attempt {identity['attempt']}" if "attempt" in identity else ""
        )
        for text, tone in lines:
            say((text, _STYLE_BY_TONE[tone]))
        if differences and differences.count():
            _print_first_rows(differences, exported=bool(csv))
        if not found.error:
            say((last.text, f"bold {_STYLE_BY_TONE[last.tone]}"))
    if csv:
        note(written or f"Nothing was exported to {csv}.")
    if found.error:
        sys.stdout.flush()
        print_error(verdict(found), prefix=True)
        return 3
    return 0 if found.passed else 1


def _print_first_rows(differences: "Differences", *, exported: bool) -> None:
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
        hint = "" if exported else "; --csv FILE exports them all"
        say((f"  and {more:,} more{hint}", "dim"))
    say()


@contextmanager
def _crash_as_error() -> Iterator[None]:
    """Turn an unexpected exception into an error. Python would exit with 1, which means "differs"."""
    try:
        yield
    except (DawnlineError, OSError, typer.Exit):
        raise
    except Exception as error:
        raise RefusedError(f"could not compare: {cause_of(error)}") from error


@contextmanager
def _stoppable(message: str) -> Iterator[None]:
    """Let a signal stop the block. Then print the message, and exit with that signal's code."""
    with caught_signals(interrupting=True) as caught:
        try:
            yield
        except BaseException:  # DuckDB turns an interrupt into an error of its own.
            if not caught:
                raise
            note(message)
            raise typer.Exit(128 + caught[0]) from None


@contextmanager
def _progress_line() -> Iterator[tuple[Callable[[object], None], Callable[[], None]]]:
    """Yield a function that shows the progress on a terminal, and a function that removes it."""
    if not sys.stderr.isatty():
        yield lambda _: None, lambda: None
        return
    from rich.console import Console
    from rich.live import Live
    from rich.spinner import Spinner
    from rich.text import Text

    began = time.monotonic()
    spinner = Spinner("line", style="bold")
    live = Live(
        spinner, console=Console(stderr=True), auto_refresh=False, transient=True, redirect_stdout=False
    )

    def show_progress(progress: object) -> None:
        spinner.text = Text.assemble(one_line(str(progress)), (f"  {time.monotonic() - began:.0f}s", "dim"))
        live.refresh()

    with live:
        yield show_progress, live.stop
