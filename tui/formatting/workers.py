"""Formats one row of the list of workers, for commands and the console."""

from typing import TYPE_CHECKING

from dawnline.core.common.durations import format_duration

if TYPE_CHECKING:
    from dawnline.core.workspace.workers import WorkerView


def worker_row(worker: "WorkerView") -> list[tuple[str, str]]:
    """Return the cells of a worker's row, each as a text and its style."""
    is_live = worker.state == "live"
    if worker.pools == ():  # None means all pools, and an empty tuple means no pool.
        pools = ("cannot write its state folder", "bold red")
    else:
        pools = (", ".join(worker.pools or ["all pools"]), "")
    if worker.running:
        work = (f"{len(worker.running)} {'running' if is_live else 'unfinished'}", "")
    else:
        work = ("idle" if is_live else "", "dim")
    return [
        ("● live", "green") if is_live else (f"✗ {worker.state}", "bold red"),
        (worker.name, "bold"),
        pools,
        work,
        (f"heard {format_duration(round(worker.heartbeat_age))} ago", "dim"),
    ]
