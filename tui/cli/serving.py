"""Defines `serve` and `worker`, which run until stopped, and `move-state`, which moves to PostgreSQL."""

import logging
import os
import re
import signal
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from dawnline.core.common.errors import UsageError
from dawnline.core.common.garbage_collection import end_start_up
from dawnline.core.common.home_folder import expand_home
from dawnline.core.common.plain_text import terminal_safe
from dawnline.core.common.wording import count
from dawnline.tui.cli.confirmation import ConfirmationFlags
from dawnline.tui.cli.environment import remember_environment
from dawnline.tui.cli.options import DryRun, Json, Yes, open_workspace, root_of
from dawnline.tui.cli.output import print_json, say

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_STOP_TIMEOUT_SECONDS = 10


class _SafeFormatter(logging.Formatter):
    """Makes the control codes in log messages harmless."""

    def format(self, record: logging.LogRecord) -> str:
        return terminal_safe(super().format(record), colour=False)


class _CeleryFormatter(_SafeFormatter):
    """Leaves out tracebacks, because Celery logs one whenever the broker restarts."""

    def format(self, record: logging.LogRecord) -> str:
        record.exc_info = None
        return super().format(record).strip()


def _log_to_terminal(name: str, level: int, formatter: type[logging.Formatter]) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(formatter("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    logging.getLogger(name).addHandler(handler)
    logging.getLogger(name).setLevel(level)


def _on_stop(stop: Callable[[], None]) -> None:
    """Call `stop` on a signal. Exit if that takes too long, for example because the database hangs.

    Such an exit is safe, because the next engine recovers from it as it does from a crash.
    """

    def begin_stopping(*_: object) -> None:
        seconds_left = signal.alarm(0)  # a second signal must not restart the countdown
        signal.alarm(seconds_left or _STOP_TIMEOUT_SECONDS)
        stop()

    def exit_at_once(*_: object) -> None:
        try:
            os.write(2, b"stopped without waiting any longer for the database; running tasks go on\n")
        finally:
            os._exit(0)

    signal.signal(signal.SIGALRM, exit_at_once)
    for number in _STOP_SIGNALS:
        signal.signal(number, begin_stopping)


def serve(
    context: typer.Context,
    metrics: Annotated[
        str | None,
        typer.Option(metavar="[HOST:]PORT", help="Serve Prometheus metrics; on 127.0.0.1 unless HOST says."),
    ] = None,
    listen: Annotated[
        str | None,
        typer.Option(metavar="[HOST:]PORT", help="Accept triggers over HTTP; on 127.0.0.1 unless HOST says."),
    ] = None,
    for_console: Annotated[bool, typer.Option("--for-console", hidden=True)] = False,
) -> None:
    """Run the engine without a screen. If you stop it, tasks keep running for the next engine.

    It takes the engine from a console. If another `serve` is alive, this one waits until that one ends.

    dawnline serve
    dawnline serve --metrics 9464 --listen 8080
    """
    address = None if metrics is None else _address("--metrics", metrics)
    webhook_address = None if listen is None else _address("--listen", listen)
    workspace = open_workspace(context)
    _log_to_terminal("dawnline", logging.INFO, _SafeFormatter)
    if environment := workspace.state.folder.environment:
        logging.getLogger("dawnline").info("the environment is %s", environment)
    stop_requests: list[bool] = []

    def stop() -> None:
        stop_requests.append(True)
        workspace.hosting.stop()

    _on_stop(stop)
    if address:
        from dawnline.core.workspace.metrics import serving_metrics

        port = context.with_resource(serving_metrics(workspace, *address))
        logging.getLogger("dawnline").info("metrics are on %s, port %s, at /metrics", address[0], port)
    if webhook_address:
        from dawnline.tui.webhook.server import serving_webhook

        port = context.with_resource(serving_webhook(workspace, *webhook_address))
        logging.getLogger("dawnline").info("the webhook is on %s, port %s", webhook_address[0], port)
    if not stop_requests:
        workspace.hosting.serve(for_console=for_console)


def _address(option: str, text: str) -> tuple[str, int]:
    """Parse `PORT`, `HOST:PORT` or `[HOST]:PORT`."""
    match = re.fullmatch(r"(?:\[?(.*?)\]?:)?([0-9]{1,5})", text.strip())
    if not match or int(match[2]) > 65535:
        raise UsageError(f"{option}: {text!r} is not a port, or a host and a port like 0.0.0.0:9464")
    return match[1] or "127.0.0.1", int(match[2])


def worker(
    context: typer.Context,
    pool: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this pool's tasks; repeatable.")
    ] = None,
    state: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where its logs and claims go, if not to .dawnline/.")
    ] = None,
) -> None:
    """Run tasks on this machine, for an engine on any machine. If you stop it, they keep running.

    If it restarts within 45 seconds with the same state folder, it takes them over. If not, they are lost.

    dawnline worker
    dawnline worker --pool exports
    """
    from dawnline.core.workspace.worker_service import work

    _log_to_terminal("dawnline", logging.INFO, _SafeFormatter)
    _log_to_terminal("celery", logging.WARNING, _CeleryFormatter)
    stop_requests: list[bool] = []
    _on_stop(lambda: stop_requests.append(True))
    end_start_up()
    work(root_of(context), state and expand_home(state), pool or (), lambda: bool(stop_requests))


def move_state(context: typer.Context, yes: Yes = False, dry_run: DryRun = False, json: Json = False) -> None:
    """Move the state, with its logs, from SQLite to the `database` in dawnline.yaml.

    Stop the engine first, and let running tasks end.

    dawnline move-state --yes
    """
    from dawnline.core.workspace.move_state import StateMove

    move = StateMove(root_of(context))
    remember_environment(context, move.environment, is_protected=move.is_protected)
    flags = ConfirmationFlags(yes, dry_run, None, json)
    document: dict[str, object] = {"source": str(move.source), "target": move.target}
    if flags.wants_preview:
        say(f"The state in {move.source}, with its logs, will move to {move.target}.", stream=flags.stream)
    flags.confirm(document)
    moved = move.apply()
    if json:
        done = {"rows": moved.rows, "files": moved.files, "kept_in": str(moved.kept_in), "applied": True}
        print_json(document | done)
    else:
        say(f"Moved {count(moved.rows['instance'], 'instance')} and {count(moved.files, 'file')}.")
        say((f"The SQLite file is kept in {moved.kept_in}.", "dim"))
