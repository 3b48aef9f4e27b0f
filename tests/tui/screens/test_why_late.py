"""The Why late screen. Its snapshots leave out the frame, which has snapshots of its own."""

from datetime import timedelta

import pytest

from dawnline.core.common.errors import UnreachableError
from dawnline.core.workspace.history_import import import_history
from dawnline.tui.console.screens import why_late
from tests.imported_nights import NODES, SETTINGS, TROUBLES, USUAL, history
from tests.projects import DAY
from tests.tui.desk import NARROW, WIDE, desk_at
from tests.tui.test_snapshots import AsText

MIXED = "arrived 01:00 01:25, load 01:25 01:33 failed, load 02:15 02:47, report 02:47 02:52"


@pytest.fixture
def late(night, pinned):
    """Today was missed for several reasons, and so were two of the 20 days before it."""
    nights = {DAY - timedelta(ago): USUAL.replace("01:40", f"01:{38 + ago % 5}") for ago in range(1, 21)}
    nights |= {DAY - timedelta(12): TROUBLES["slot"], DAY - timedelta(17): TROUBLES["check"], DAY: MIXED}
    project = night(NODES, SETTINGS, {"history.csv": history(nights)}, deployed="08:00", engine=False)
    import_history(project.workspace.state, project.root / "history.csv")
    return project.start_engine()


def page_text(desk):
    return "\n".join(desk.lines[3:-1]) + "\n"


@pytest.mark.parametrize("size", [NARROW, WIDE], ids=["narrow", "wide"])
async def test_waterfall(late, snapshot, size):
    async with desk_at(late, size) as desk:
        await desk.press("e")
        assert page_text(desk) == snapshot(extension_class=AsText)


async def test_the_instance_keys_act_on_the_selected_cause(late):
    async with desk_at(late) as desk:
        await desk.press("4", "e", "j")
        assert desk.selected == "arrived"
        await desk.press("k", "r", "y")
        assert desk.audited[:2] == ("rerun", "load@2026-03-10T01:00")
        assert "waited 42m for a person" in desk.text
        await desk.press("k", "r")
        assert "No cause is selected." in desk.text


async def test_missed_days_open_from_the_record(late):
    async with desk_at(late) as desk:
        await desk.press("e", "tab", "j", "enter")
        assert "waited 1h for a slot in the pool default" in desk.text
        await desk.press("N")
        assert (desk.selected, "passed after 1h10m, usually 10m" in desk.text) == ("arrived", True)
        await desk.press("N")
        assert "There is no earlier missed day." in desk.text
        await desk.press("]")
        assert "earlier than usual" in desk.text
        await desk.press(*"[" * 5)
        assert "No runs are stored for 2026-02-17." in desk.text
        await desk.press("t")
        assert "52m late" in desk.lines[3]


async def test_a_failed_read_is_shown(late, monkeypatch):
    def fail(*_, **__):
        raise UnreachableError("the database is [gone]")

    monkeypatch.setattr(why_late, "explain_promise", fail)
    monkeypatch.setattr(why_late, "read_records", fail)
    async with desk_at(late) as desk:
        await desk.press("e", "tab", "enter", "N")
        assert "This cannot be shown" in desk.text
        assert "The record cannot be read: the database is [gone]" in desk.text


async def test_an_unfinished_night_shows_its_estimate_before_its_causes(night, pinned, monkeypatch):
    nights = {DAY - timedelta(ago): USUAL for ago in (1, 2)} | {
        DAY: "arrived 01:00 01:10, load 01:10 01:15 failed"
    }
    project = night(NODES, SETTINGS, {"history.csv": history(nights)}, deployed="00:00", engine=False)
    project.go_to("01:45")
    import_history(project.workspace.state, project.root / "history.csv")
    shown = []
    show = why_late.WhyLatePage._show
    monkeypatch.setattr(why_late.WhyLatePage, "_show", lambda page, new: (shown.append(new), show(page, new)))
    async with desk_at(project.start_engine()) as desk:
        await desk.press("e", "c")
        assert "Copied load@" in desk.text
        assert "It has not finished. This is the estimate if load is fixed now." in desk.text
    first, *_, last = shown
    assert (first.is_partial, first.causes, last.is_partial) == (True, (), False)
    assert (first.finish, first.usual_finish) == (last.finish, last.usual_finish)
