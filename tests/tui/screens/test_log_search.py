import threading
from datetime import timedelta

import pytest
from textual import events

from dawnline.core.common.errors import UnreachableError
from dawnline.core.store import retention
from dawnline.core.workspace import log_search
from dawnline.core.workspace.instances import Instances
from dawnline.tui.console.screens import log_search as screen
from tests.tui.desk import SHOP, desk_at, troubled
from tests.tui.test_snapshots import AsText


@pytest.mark.parametrize("state_url", ["sqlite", "postgres"], indirect=True)
async def test_enter_opens_the_right_attempt_at_the_line(night, pinned):
    shop = troubled(night(SHOP))
    shop.write_log("fetch_payments", b"row\n" * 200 + b"a Deadlock here\n" + b"row\n" * 200)
    shop.operate("rerun", "fetch_payments")
    shop.write_log("fetch_payments", b"x" * 50_000 + b" deadlock again " + b"x" * 50_000)
    async with desk_at(shop) as desk:
        await desk.press("F", *"deadlock", "enter", "enter")
        assert "attempt 1 of 2" in desk.text
        assert "▌a Deadlock here" in desk.text
        await desk.press("escape", "j", "enter")
        assert "attempt 2 of 2" in desk.text
        assert "x deadlock" in desk.text


async def test_the_list_of_matches(shop, snapshot):
    shop.write_log("订单汇总", b"\tError [bold]x[/]\n" + b"far " * 60 + b"an error at the end\n")
    shop.workspace.instances.attempts(shop["export_orders"].key)[0].log.unlink()
    async with desk_at(shop) as desk:
        await desk.press("F", *"error", "enter", "G")
        assert "\n".join(desk.lines[3:]) == snapshot(extension_class=AsText)


async def test_instance_keys_act_on_the_selected_match(shop):
    async with desk_at(shop) as desk:
        await desk.press("j", "F", *"503", "enter", "r", "y")
        assert desk.audited[:2] == ("rerun", "fetch_payments@2026-03-10T01:30")
        assert "▶ running" in desk.text


async def test_another_day_is_searched_for_the_same_text_and_an_unused_page_closes(shop):
    async with desk_at(shop) as desk:
        await desk.press("F", "escape")
        assert len(desk.console.pages) == 1
        await desk.press("F", *"[/]", "enter", "[")
        assert "This day has no logs to search" in desk.text
        await desk.press("t")
        assert "ERROR 503 [/]" in desk.text
        await desk.press("F", *"[red]", "enter")
        assert "Not found in 3 logs: [red]" in desk.text


async def test_matches_come_before_the_end_and_escape_stops_the_search(shop, monkeypatch):
    may_go_on = threading.Event()
    blocks_of = log_search._blocks_of
    opened = []

    def slow_after_the_first(attempt):
        opened.append(attempt)
        if len(opened) > 1:
            may_go_on.wait(60)
        return blocks_of(attempt)

    monkeypatch.setattr(log_search, "_blocks_of", slow_after_the_first)
    monkeypatch.setattr(screen, "_STEP_SECONDS", 0)
    async with desk_at(shop) as desk:
        await desk.press("F", *"done")
        page = desk.console.pages[-1]
        desk.console.post_message(events.Key("enter", None))
        while len(opened) < 2:
            await desk.pilot.pause(0.01)
        assert (len(page.body.rows), page.is_searching) == (1, True)
        desk.console.post_message(events.Key("escape", None))
        while page.is_searching:
            await desk.pilot.pause(0.01)
        may_go_on.set()
        await desk.settle()
        assert "1 line · stopped at 1/4" in desk.text
        assert len(opened) == 2


async def test_the_list_masks_secrets(night, pinned, monkeypatch):
    monkeypatch.setenv("TOKEN", "hunter2Xq9zz")
    project = night("""load: {shell: x, schedule: daily 01:00, env: {KEY: "${env:TOKEN}"}}""")
    project.go_to("01:00")
    project.write_log("load", b"refused hunter2Xq9zz\n")
    async with desk_at(project) as desk:
        await desk.press("F", "x", "enter", "F", *"refused", "enter")
        assert "refused ${env:TOKEN}" in desk.text
        assert "hunter" not in desk.text


async def test_a_day_that_retention_has_deleted_says_so(shop):
    with shop.workspace.state.database.write() as connection:
        retention.remove_instances(connection, shop["report"].day - timedelta(1), [1])
    async with desk_at(shop) as desk:
        await desk.press("F", "x", "enter", "[")
        assert "Retention has deleted 2026-03-09" in desk.text


async def test_the_list_has_a_limit_and_says_so(shop, monkeypatch):
    monkeypatch.setattr(screen, "MOST_MATCHES", 5)
    shop.write_log("订单汇总", b"row\n" * 9)
    async with desk_at(shop) as desk:
        await desk.press("F", *"row", "enter")
        assert "The list ends at 5 lines." in desk.text


async def test_a_failed_search_says_why(shop, monkeypatch):
    def fail(*_):
        raise UnreachableError("the database is down")

    async with desk_at(shop) as desk:
        monkeypatch.setattr(Instances, "is_purged", fail)
        await desk.press("F", "x", "enter")
        assert "This cannot be shown" in desk.text
        assert "the database is down" in desk.text
