"""A worker in words, for commands and the console."""

from typing import TYPE_CHECKING

from dawnline.core.project.durations import format_duration

if TYPE_CHECKING:
    from dawnline.core.workspace.crew import WorkerView


def worker_row(worker: "WorkerView") -> list[tuple[str, str]]:
    """Texts with their styles."""
    is_live, running = worker.state == "live", len(worker.running)
    return [
        ("● live", "green") if is_live else (f"✗ {worker.state}", "bold red"),
        (worker.name, "bold"),
        ("cannot write its state folder", "bold red")
        if worker.pools == ()
        else (", ".join(worker.pools or ["all pools"]), ""),
        (f"{running} running" if is_live else f"{running} in hand", "")
        if running
        else ("idle" * is_live, "dim"),
        (f"heard {format_duration(round(worker.heartbeat_age))} ago", "dim"),
    ]
