"""One line on a terminal that shows how a run is going."""

import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from dawnline.core.dispatch.states import FINISHED, stored_counts
from dawnline.tui.cli.listings import tally
from dawnline.tui.cli.output import note

if TYPE_CHECKING:
    from rich.text import Text

    from dawnline.core.workspace.runs import Progress, Report

_WIDTH = 20


@contextmanager
def progress_bar(to_stop: str) -> Iterator["Report"]:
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
            "Interrupted, not cancelled: started tasks go on, and the rest runs under the next engine.\n"
            + to_stop
        )
        raise


def _line(progress: "Progress") -> "Text":
    from rich.text import Text

    total, done = progress.counts.total(), sum(stored_counts(progress.counts)[state] for state in FINISHED)
    filled = _WIDTH * done // max(1, total)
    line = Text.assemble(
        f"{progress.stage} " * bool(progress.stage),
        ("━" * filled, "green"),
        ("─" * (_WIDTH - filled), "dim"),
        f" {done}/{total}  ",
        *tally(progress.counts),
        ("  " + ", ".join(view.node for view in progress.running[:5]), "dim"),
    )
    line.truncate(shutil.get_terminal_size().columns - 1, overflow="ellipsis")
    return line
