"""Defines the commands `status`, `audit` and `backup`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dawnline.core.common.command_hints import with_environment
from dawnline.core.common.durations import format_duration
from dawnline.core.common.home_folder import expand_home
from dawnline.core.common.plain_text import literal_text
from dawnline.core.common.wording import count
from dawnline.core.model.states import SKIPPED, State, stored_counts
from dawnline.tui.cli import json_output
from dawnline.tui.cli.environment import environment_label
from dawnline.tui.cli.listings import badge, tally
from dawnline.tui.cli.options import Json, Limit, open_workspace
from dawnline.tui.cli.output import Cell, clock_time, print_json, say, table
from dawnline.tui.formatting.workers import worker_row

if TYPE_CHECKING:
    from dawnline.core.workspace.views import InstanceView, Overview, Request
    from dawnline.core.workspace.workers import WorkersView

_MOST_EARLY_INSTANCES = 30
_LABEL_WIDTH = 9


def status(context: typer.Context, json: Json = False) -> None:
    """Say whether an engine is alive, and count today's instances.

    It exits 1 if no engine serves the schedule, or if instances ran early because the clock was ahead.

    dawnline status
    dawnline status --json
    """
    workspace = open_workspace(context, quiet=True)
    overview = workspace.overview()
    files_differ = workspace.files_differ()
    engine = overview.engine
    counts = workspace.instances.shown_counts_today()
    workers_view = overview.workers_view
    early = workspace.instances.ran_early()
    pools = workspace.instances.pools()
    failing_alerts = workspace.events.attention().failing_alerts
    if json:
        print_json(
            {
                "project": overview.project,
                "environment": overview.environment,
                "protected": overview.protected,
                "version": overview.version,
                "files_differ": files_differ,
                "engine": {
                    "state": engine.health,
                    "role": engine.role,
                    "host": engine.host,
                    "pid": engine.pid,
                    "heartbeat_age": engine.heartbeat_age,
                },
                "day": overview.today.isoformat(),
                "counts": {state: stored_counts(counts)[state] for state in State},
                "skipped": counts[SKIPPED],
                "ran_early": [view.id for view in early],
                "pools": {name: {"used": used, "slots": slots} for name, (used, slots) in pools.items()},
                "workers": [asdict(worker) for worker in workers_view.workers],
                "unserved_pools": workers_view.unserved_pools,
                "failing_alerts": failing_alerts,
                "pauses": [json_output.pause(pause, overview.zone) for pause in overview.pauses],
            }
        )
    else:
        files_hint = (
            with_environment("; the files differ, and `dawnline deploy` applies them") if files_differ else ""
        )
        _say_labelled("project", f"{overview.project}, version {overview.version}{files_hint}")
        if overview.environment:
            _say_labelled("env", environment_label(overview.environment, is_protected=overview.protected))
        _print_engine(overview)
        _say_labelled("today", f"{overview.today}  ", *tally(counts))
        _say_labelled("slots", "  ".join(f"{name} {used}/{slots}" for name, (used, slots) in pools.items()))
        for pause in overview.pauses:
            label = "paused".ljust(_LABEL_WIDTH - 2)  # A table wraps a long text, and adds two spaces.
            table([[(label, "dim"), (pause.describe(overview.zone, overview.now), "bold blue")]])
        if workers_view.has_broker or workers_view.workers:
            _print_workers(workers_view)
        if failing_alerts:
            warning = f"✗ {count(failing_alerts, 'alert')} cannot be delivered"
            _say_labelled("alerts", (warning, "bold red"), with_environment("; `dawnline alerts` shows why"))
        if early:
            _print_early_instances(early)
    if engine.problem or early:
        raise typer.Exit(1)


def _say_labelled(label: str, *cells: Cell) -> None:
    say((label.ljust(_LABEL_WIDTH), "dim"), *cells)


def _print_engine(overview: "Overview") -> None:
    engine = overview.engine
    if not engine.problem:
        _say_labelled("engine", ("● live", "green"), f": {engine.role}, pid {engine.pid} on {engine.host}")
        return
    if engine.heartbeat_age is None:
        hint = with_environment("start one with `dawnline serve`")
    else:
        hint = f"its last sign of life was {format_duration(engine.heartbeat_age)} ago"
    _say_labelled("engine", (f"✗ {engine.health}", "bold red"), f": {engine.problem}; {hint}")


def _print_workers(view: "WorkersView") -> None:
    problem = f"; {view.problem}" if view.problem else ""
    _say_labelled("workers", f"{view.live} live", (problem, "bold red"))
    table(map(worker_row, view.workers), indent=_LABEL_WIDTH)


def _print_early_instances(early: list["InstanceView"]) -> None:
    _say_labelled("clock", (f"✗ {count(len(early))} ran early, while the clock was ahead", "bold red"))
    table(([badge(view.state), view.id] for view in early[:_MOST_EARLY_INSTANCES]), indent=_LABEL_WIDTH)
    indent = " " * _LABEL_WIDTH
    if len(early) > _MOST_EARLY_INSTANCES:
        say(f"{indent}and {len(early) - _MOST_EARLY_INSTANCES:,} more, which --json lists")
    say(with_environment(f"{indent}`dawnline rerun` makes each of them run again at its time."))


def audit(context: typer.Context, limit: Limit = None, json: Json = False) -> None:
    """List who did what, oldest first.

    dawnline audit -n 20
    """
    workspace = open_workspace(context, quiet=True)
    zone = workspace.overview().zone
    requests = workspace.audit(limit)[::-1]
    if json:
        print_json([json_output.request(each, zone) for each in requests])
        return
    rows = (_audit_row(request, zone) for request in requests)
    table(rows, ("time", "user", "request", "answer", "message"))


def _audit_row(request: "Request", zone: str) -> list[Cell]:
    answer: Cell = request.answer or ""
    if request.state != "applied":
        answer = (f"{request.state}: {answer}", "red")
    action = f"{request.verb} {literal_text(request.subject)}"
    return [clock_time(request.created, zone), request.user, action, answer, request.message or ""]


def backup(
    context: typer.Context, file: Annotated[Path, typer.Argument(metavar="FILE")], json: Json = False
) -> None:
    """Write a consistent copy of the state to a new SQLite file. The engine may be running.

    dawnline backup ~/backups/shop-2026-03-01.db
    """
    file = expand_home(file)
    open_workspace(context, quiet=True).back_up(file)
    if json:
        print_json({"file": str(file.absolute()), "bytes": file.stat().st_size})
    else:
        say(f"Wrote {file}, {file.stat().st_size:,} bytes.")
