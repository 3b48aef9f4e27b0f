"""Defines `diff`, which compares the files with a git revision."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from dawnline.core.common.errors import UsageError
from dawnline.core.common.names import choose
from dawnline.core.common.wording import first_names
from dawnline.tui.cli import json_output
from dawnline.tui.cli.options import Json, root_of
from dawnline.tui.cli.output import note, print_json, say, warn
from dawnline.tui.formatting.review_report import ReviewReport

if TYPE_CHECKING:
    from dawnline.core.baselines.forecast.assessment import BaselineForecast
    from dawnline.core.workspace.change_review import ChangeReview
    from dawnline.core.workspace.forecast_changes import ForecastChange


def diff(
    context: typer.Context,
    revision: Annotated[str, typer.Argument(metavar="REV")],
    output_format: Annotated[
        str, typer.Option("--format", metavar="F", help="text, or markdown for a pull request.")
    ] = "text",
    fail_if_late: Annotated[
        bool, typer.Option("--fail-if-late", help="Exit with 1 if the change makes a baseline late.")
    ] = False,
    json: Json = False,
) -> None:
    """Compare the files with a git revision. It needs no state and no secrets.

    dawnline diff HEAD
    dawnline diff origin/main --format markdown --fail-if-late
    """
    from dawnline.core.workspace.revision_diff import diff_revision

    is_markdown = choose("format", ("text", "markdown"), output_format) == "markdown"
    if json and is_markdown:
        raise UsageError("give --json or --format markdown, not both")
    found = diff_revision(root_of(context), revision)
    short_commit = found.commit[:10]
    old = short_commit if found.commit.startswith(revision) else f"{revision} ({short_commit})"
    report = ReviewReport(old, "the files", found.review, found.warnings, found.forecasts, found.has_history)
    if json:
        zone = found.review.project.settings.timezone
        forecasts = [_forecast_change(change, zone) for change in found.forecasts]
        facts = {"commit": found.commit, "has_history": found.has_history, "warnings": found.warnings}
        print_json({**review_document(found.review), "forecasts": forecasts, **facts})
    elif is_markdown:
        say(report.markdown())
    else:
        for line in report.text_lines():
            say(line)
    if fail_if_late:
        _fail_if_late(found.forecasts)


def review_document(review: "ChangeReview") -> json_output.Document:
    """Return the fields that `diff`, `versions --diff` and `deploy` have in common."""
    changes = review.changes
    return {
        **asdict(changes),
        "edges_added": [edge._asdict() for edge in changes.edges_added],
        "edges_removed": [edge._asdict() for edge in changes.edges_removed],
        "renamed": review.renamed,
        "diffs": review.diffs,
        "downstream": review.downstream,
        "baselines": review.baselines,
    }


def _forecast_change(change: "ForecastChange", zone: str) -> json_output.Document:
    return {
        "baseline": change.baseline,
        "verdict": change.verdict,
        "before": change.before and _forecast(change.before, zone),
        "after": change.after and _forecast(change.after, zone),
        "unknown": change.unknown,
    }


def _forecast(forecast: "BaselineForecast", zone: str) -> json_output.Document:
    return {
        "day": forecast.promise.day.isoformat(),
        "status": forecast.status,
        "estimate": None if forecast.status == "unknown" else json_output.iso(forecast.estimate, zone),
        "committed": json_output.iso(forecast.promise.committed, zone),
    }


def _fail_if_late(forecasts: list["ForecastChange"]) -> None:
    def names_with(verdict: str) -> str:
        return first_names([change.baseline for change in forecasts if change.verdict == verdict])

    if not forecasts:
        warn("--fail-if-late has nothing to check, because the project has no enabled baseline")
    if names := names_with("unknown"):
        warn(f"--fail-if-late cannot tell whether these baselines are late: {names}")
    if names := names_with("already_late"):
        warn(f"these baselines are late, and were late before this change: {names}")
    if names := names_with("made_late"):
        note(f"This change makes these baselines late: {names}.")
        raise typer.Exit(1)
