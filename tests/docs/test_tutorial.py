import time
from contextlib import closing
from datetime import UTC, datetime

import pytest

from dawnline.core.common.clock import SimulatedClock
from dawnline.core.store.folder import StateFolder
from tests.commands import DAWNLINE, Shell, wait_until
from tests.docs.manual import DOCS, blocks_of
from tests.docs.reader import Reader, steps_of
from tests.terminal import Terminal

PAGE = DOCS / "tutorial.md"
WRITTEN_AT = datetime(2026, 3, 1, 14, tzinfo=UTC)  # the page shows the next day as tomorrow


@pytest.mark.slow
def test_the_tutorial_goes_as_it_says(tmp_path):
    first, *rest = steps = steps_of(PAGE)
    *followed, console = blocks_of("sh", pages=[PAGE])
    assert (followed, console.text) == ([commands for commands, _ in steps], "dawnline\n")

    reader = Reader(tmp_path)
    reader.follow(*first)
    state = StateFolder(reader.folder)
    state.create()
    state.stage_clock(SimulatedClock(WRITTEN_AT.timestamp(), time.time(), 1))
    with closing(Shell(reader.folder)) as dawnline:
        for step in rest:
            reader.follow(*step)
        with closing(Terminal([*DAWNLINE, "-C", reader.folder], tmp_path)) as terminal:
            terminal.expect("morning_report")
            wait_until(lambda: terminal.read() and dawnline("status").code == 0)
            assert [each["status"] for each in dawnline.json("baselines", "--day", "tomorrow")] == ["safe"]
            terminal.type("]")
            terminal.expect("stage_orders")
