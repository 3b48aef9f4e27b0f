"""Screens as text, which is easy to review, and a few as pictures, which pin the colours."""

import re
import threading

import pytest
from syrupy.extensions.single_file import SingleFileSnapshotExtension, WriteMode

from dawnline.core.common.errors import UnreachableError
from dawnline.core.workspace.instances import Instances
from dawnline.tui.console import app
from tests.projects import write_project
from tests.tui.copies import copying
from tests.tui.desk import NARROW, SHOP, WIDE, desk_at
from tests.tui.outages import outage
from tests.tui.promises import promising


class AsText(SingleFileSnapshotExtension):
    _write_mode = WriteMode.TEXT
    _file_extension = file_extension = "txt"
    _text_encoding = "utf-8"


class AsPicture(AsText):
    _file_extension = file_extension = "svg"


TOURS = {
    "instances": (NARROW, ""),
    "instances_wide": (WIDE, ""),
    "no_baselines": (NARROW, "1"),
    "filtered": (NARROW, "/ o r d enter space"),
    "no_match": (NARROW, "/ z z enter"),
    "bad_filter": (NARROW, "/ s t a t e : x"),
    "empty_day": (NARROW, "[ ["),
    "empty_day_wide": (WIDE, "[ ["),
    "details": (NARROW, "enter"),
    "log": (NARROW, "l"),
    "no_log": (NARROW, "j j l"),
    "why": (NARROW, "j j j w"),
    "why_wide": (WIDE, "j j j w"),
    "parents": (NARROW, "j j u"),
    "rerun": (NARROW, "r"),
    "rerun_downstream": (NARROW, "G k R j space"),
    "kill_wide": (WIDE, "j x"),
    "refusal": (NARROW, "x"),
    "workflows": (NARROW, "3 j right"),
    "workflows_wide": (WIDE, "3 j right"),
    "definition": (NARROW, "3 j i"),
    "backfill_form": (NARROW, "b left left tab tab y"),
    "backfill_mistake": (NARROW, "b x tab enter"),
    "backfill_preview": (NARROW, "b left left tab tab y enter # l a t e enter"),
    "pause": (NARROW, "3 j j p"),
    "unlink": (NARROW, "j j u U"),
    "palette": (NARROW, ": r e"),
    "help": (NARROW, "?"),
    "help_wide": (WIDE, "?"),
}


@pytest.mark.parametrize("name", TOURS)
async def test_screen(shop, snapshot, name):
    size, keys = TOURS[name]
    async with desk_at(shop, size) as desk:
        await desk.press(*keys.split())
        assert desk.text == snapshot(extension_class=AsText)


@pytest.mark.parametrize(
    ("size", "keys"),
    [
        (NARROW, "C p y C"),
        (WIDE, "right"),
        (NARROW, "C"),
        (NARROW, "C p a 2 h enter"),
    ],
    ids=["group", "open_group_wide", "pauses", "pause_preview"],
)
async def test_an_outage(night, pinned, snapshot, size, keys):
    async with desk_at(outage(night), size) as desk:
        await desk.press(*keys.split())
        assert desk.text == snapshot(extension_class=AsText)


@pytest.mark.parametrize("status", ["safe", "alert", "blocked", "overtime", "unknown"])
async def test_baselines(night, pinned, snapshot, status):
    async with desk_at(promising(night, status)) as desk:
        assert desk.text == snapshot(extension_class=AsText, name="board")
        await desk.press("enter")
        assert desk.text == snapshot(extension_class=AsText, name="key_path")


@pytest.mark.parametrize("width", ["narrow", "wide"])
async def test_a_blocked_night(night, pinned, snapshot, width):
    tour = {
        "board": "",
        "scope": "4 tab",
        "what_if": "tab T s k i p , f a c t s = 1 h enter",
        "events": "5",
        "mute": "a",
        "alerts": "y tab",
        "audit": "tab",
        "no_events": "tab [",
    }
    async with desk_at(promising(night, "blocked"), WIDE if width == "wide" else NARROW) as desk:
        for name, keys in tour.items():
            await desk.press(*keys.split())
            if (name in ("board", "scope", "events")) if width == "wide" else name != "board":
                assert desk.text == snapshot(extension_class=AsText, name=name)


async def test_a_baseline_with_nothing_to_run(night, pinned, snapshot):
    project = night(
        "close: {shell: x, schedule: '0 2 1 * *'}",
        "baselines: {monthly: {nodes: [close], committed: '06:00'}}",
    )
    async with desk_at(project) as desk:
        assert desk.text == snapshot(extension_class=AsText, name="board")
        await desk.press("enter")
        assert desk.text == snapshot(extension_class=AsText, name="key_path")


@pytest.mark.parametrize("width", ["narrow", "wide"])
async def test_comparisons(night, pinned, snapshot, width):
    tour = {
        "list": "6",
        "rows": "enter j",
        "row": "enter",
        "column": "escape / 备 enter",
        "rules": "tab",
        "error": "escape j",
        "running": "j",
        "empty": "[ [",
        "definition": "t g 3 / c h e c k enter i",
    }
    async with desk_at(copying(night), WIDE if width == "wide" else NARROW) as desk:
        for name, keys in list(tour.items())[: 2 if width == "wide" else None]:
            await desk.press(*keys.split())
            assert desk.text == snapshot(extension_class=AsText, name=name)


async def test_backfills(shop, snapshot):
    async with desk_at(shop) as desk:
        await desk.press("b", "left", "left", "tab", "tab", "y", "enter", "y")
        shop.finish("fetch_payments@2026-03-08")
        for name, keys in (("page", ["7"]), ("open_day", ["enter"]), ("cancel", ["escape", "x"])):
            await desk.press(*keys)
            assert desk.text == snapshot(extension_class=AsText, name=name)


async def test_deploy(shop, snapshot):
    changed = SHOP["finance"].replace("05:00", "06:00").replace("after: [ledger]", "after: [clean_orders]")
    write_project(shop.root, {"finance": changed, "extra": "archive: {shell: x, schedule: manual}"})
    async with desk_at(shop) as desk:
        await desk.press("D")
        assert desk.text == snapshot(extension_class=AsText)


async def test_colours(shop, snapshot):
    async with desk_at(shop, WIDE, demo=True) as desk:
        await desk.press("k")
        picture = re.sub(r"terminal-\d+", "terminal", desk.console.export_screenshot(simplify=True))
        picture = re.sub(r"@font-face \{.*?\}", "", picture, flags=re.DOTALL)
        assert picture == snapshot(extension_class=AsPicture)


async def test_no_engine(shop, snapshot):
    shop.finish("订单汇总")
    shop.stop_engine()
    async with desk_at(shop, read_only=True) as desk:
        assert desk.text == snapshot(extension_class=AsText)


async def test_unreachable_database(shop, snapshot, monkeypatch):
    def refuse():
        raise UnreachableError("cannot use the state database: disk I/O error")

    async with desk_at(shop, read_only=True) as desk:
        with monkeypatch.context() as patch:
            patch.setattr(desk.console.workspace.state.database, "read", refuse)
            await desk.settle()
            assert desk.text == snapshot(extension_class=AsText)
        await desk.settle()
        assert "NO DATABASE" not in desk.text
        assert desk.selected == "fetch_payments"


async def test_loading(shop, snapshot, monkeypatch):
    answered, read = threading.Event(), Instances.attempts
    monkeypatch.setattr(Instances, "attempts", lambda *arguments: answered.wait(30) and read(*arguments))
    async with desk_at(shop) as desk:
        await desk.pilot.press("l", "r", "y")
        await desk.pilot.pause()
        assert desk.text == snapshot(extension_class=AsText)
        monkeypatch.setattr(app, "_TYPE_AHEAD_SECONDS", -1)
        answered.set()
        await desk.settle()
        assert "the last keys were ignored" in desk.text
        assert shop.states("fetch_payments") == ["failed"]


async def test_without_colour_the_cursor_still_shows(shop, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    async with desk_at(shop) as desk:
        strips = desk.console.screen._compositor.render_strips()
        shown = [segment for strip in strips for segment in strip if segment.text.strip()]
        assert all(segment.style.color.is_default for segment in shown)
        assert "fetch_payments" in "".join(segment.text for segment in shown if segment.style.reverse)
