"""Shows the progress of a run on one line of the terminal."""

import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from dawnline.core.model.states import FINISHED, stored_counts
from dawnline.tui.cli.listings import tally
from dawnline.tui.cli.output import note

if TYPE_CHECKING:
    from rich.text import Text

    from dawnline.core.workspace.runs import ProgressCallback, RunProgress

_BAR_WIDTH = 20


@contextmanager
def progress_bar(how_to_stop: str) -> Iterator["ProgressCallback"]:
    """Yield a function that draws the progress, or None without a terminal. Ctrl-C prints `how_to_stop`."""
    try:
        if sys.stderr.isatty():
            from rich.console import Console
            from rich.live import Live

            with Live(console=Console(stderr=True), auto_refresh=False, transient=True) as live:
                yield lambda progress: live.update(_line(progress), refresh=True)
        else:
            yield None
    except KeyboardInterrupt:
        note(
            "Interrupted, not cancelled. Tasks that have started go on, and the next engine runs the rest.\n"
            + how_to_stop
        )
        raise


def _line(progress: "RunProgress") -> "Text":
    from rich.text import Text

    total = progress.counts.total()
    done = sum(stored_counts(progress.counts)[state] for state in FINISHED)
    filled = _BAR_WIDTH * done // max(1, total)
    names = [f"{name} ({ended:,}/{items:,} items)" for name, (ended, items) in progress.loops.items()]
    names += [view.node for view in progress.running if view.loop is None]
    line = Text.assemble(
        f"{progress.stage} " if progress.stage else "",
        ("━" * filled, "green"),
        ("─" * (_BAR_WIDTH - filled), "dim"),
        f" {done}/{total}  ",
        *tally(progress.counts),
        ("  " + ", ".join(names[:5]), "dim"),
    )
    line.truncate(shutil.get_terminal_size().columns - 1, overflow="ellipsis")
    return line
