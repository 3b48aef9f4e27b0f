"""Commands about the scheduler itself."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from dawnline.core.dispatch.states import SKIPPED, State, stored_counts
from dawnline.core.project.durations import format_duration
from dawnline.core.wording import count
from dawnline.tui.cli import documents
from dawnline.tui.cli.listings import badge, tally
from dawnline.tui.cli.options import Json, open_workspace
from dawnline.tui.cli.output import Cell, clock_time, print_json, say, table
from dawnline.tui.workers import worker_row

_LISTED = 30


def status(context: typer.Context, json: Json = False) -> None:
    """Say whether an engine is alive, and how today stands.

    It exits 1 if no engine serves the schedule, or if instances ran early because the clock was ahead.

    dawnline status
    dawnline status --json
    """
    workspace = open_workspace(context, quiet=True)
    overview, differ = workspace.overview(), workspace.files_differ()
    engine = overview.engine
    counts, crew = workspace.instances.shown_counts_today(), overview.crew
    early = workspace.instances.ran_early()
    pools = workspace.instances.pools()
    failing_alerts = workspace.events.attention().failing_alerts
    if json:
        holder = {name: getattr(engine, name) for name in ("role", "host", "pid", "heartbeat_age")}
        print_json(
            {
                "project": overview.project,
                "version": overview.version,
                "files_differ": differ,
                "engine": {"state": engine.health, **holder},
                "day": overview.today.isoformat(),
                "counts": {state: stored_counts(counts)[state] for state in State},
                "skipped": counts[SKIPPED],
                "ran_early": [view.id for view in early],
                "pools": {name: {"used": used, "slots": slots} for name, (used, slots) in pools.items()},
                "workers": [asdict(worker) for worker in crew.workers],
                "unserved_pools": crew.starved,
                "failing_alerts": failing_alerts,
            }
        )
    else:
        where: list[Cell] = [("● live", "green"), f": {engine.role}, pid {engine.pid} on {engine.host}"]
        if engine.problem:
            beat = engine.heartbeat_age
            rest = "start one with `dawnline serve`" if beat is None else f"heard {format_duration(beat)} ago"
            where = [(f"✗ {engine.health}", "bold red"), f": {engine.problem}; {rest}"]
        files = "; the files differ, and `dawnline deploy` applies them" * differ
        say(("project  ", "dim"), f"{overview.project}, version {overview.version}{files}")
        say(("engine   ", "dim"), *where)
        say(("today    ", "dim"), f"{overview.today}  ", *tally(counts))
        say(
            ("slots    ", "dim"), "  ".join(f"{name} {used}/{slots}" for name, (used, slots) in pools.items())
        )
        if crew.has_broker or crew.workers:
            say(
                ("workers  ", "dim"),
                f"{crew.live} live",
                (f"; {crew.problem}" * bool(crew.problem), "bold red"),
            )
            table(map(worker_row, crew.workers), indent=9)
        if failing_alerts:
            warning = f"✗ {count(failing_alerts, 'alert')} cannot be delivered"
            say(("alerts   ", "dim"), (warning, "bold red"), "; `dawnline alerts` shows why")
        if early:
            say(
                ("clock    ", "dim"),
                (f"✗ {count(len(early))} ran early, while the clock was ahead", "bold red"),
            )
            table(([badge(view.state), view.id] for view in early[:_LISTED]), indent=9)
            if len(early) > _LISTED:
                say(f"         and {len(early) - _LISTED:,} more, which --json lists")
            say("         `dawnline rerun` makes each of them run again at its time.")
    if engine.problem or early:
        raise typer.Exit(1)


def audit(
    context: typer.Context,
    limit: Annotated[
        int | None, typer.Option("--limit", "-n", metavar="N", min=1, max=10**9, help="The last N.")
    ] = None,
    json: Json = False,
) -> None:
    """List who did what, oldest first.

    dawnline audit -n 20
    """
    workspace = open_workspace(context, quiet=True)
    zone, requests = workspace.overview().zone, workspace.audit(limit)[::-1]
    if json:
        print_json([documents.request(each, zone) for each in requests])
        return
    rows: list[list[Cell]] = [
        [
            clock_time(each.created, zone),
            each.user,
            f"{each.verb} {each.subject}",
            (each.answer or "", "")
            if each.state == "applied"
            else (f"{each.state}: {each.answer or ''}", "red"),
            each.message or "",
        ]
        for each in requests
    ]
    table(rows, ("time", "user", "request", "answer", "message"))


def backup(
    context: typer.Context, file: Annotated[Path, typer.Argument(metavar="FILE")], json: Json = False
) -> None:
    """Write a consistent copy of the state to a new SQLite file. The engine may be running.

    dawnline backup ~/backups/shop-2026-03-01.db
    """
    file = file.expanduser()
    open_workspace(context, quiet=True).back_up(file)
    if json:
        print_json({"file": str(file.absolute()), "bytes": file.stat().st_size})
    else:
        say(f"Wrote {file}, {file.stat().st_size:,} bytes.")
