"""The console shows a full refresh, a warning, the failed tests and the compiled SQL."""

import json

import pytest

from dawnline.core.tasks.dbt.kind import DBT
from dawnline.core.tasks.shell.kind import SHELL
from tests.full_refresh import MODELS, finish_with_warning, pretend_models, refreshing
from tests.tui.desk import desk_at

LOG = b"""12:00:01  Done.

Compiled SQL of revenue:
select 1

from dw.orders

Compiled SQL of unique_id:
select id from dw.revenue

dawnline: 2 tests failed
"""


@pytest.fixture
def models(night, pinned, monkeypatch):
    """`orders` has succeeded with a warning, and two tests of `revenue` have failed."""
    pretend_models(monkeypatch)
    for name in ("result_lists", "logs_code", "code_in_log"):
        monkeypatch.setattr(type(SHELL), name, getattr(type(DBT), name))
    made = night(MODELS)
    made.go_to("01:00")
    made.finish("load")
    warned = json.dumps({"warned_tests": ["is_usual (3 rows)"]})
    finish_with_warning(made, "orders", "1 test warned: is_usual (3 rows)", warned)
    made.finish("export")
    made.write_log("revenue", LOG)
    made.finish("revenue", code=1, failed_tests=["unique_id (2 rows)", "not_null_id (1 row)"])
    return made


def test_the_compiled_sql_is_found_in_the_log_with_the_tests_first():
    assert DBT.code_in_log(LOG.decode()) == [
        ("Compiled SQL of unique_id", "select id from dw.revenue"),
        ("Compiled SQL of revenue", "select 1\n\nfrom dw.orders"),
    ]


async def test_a_warning_stands_out_and_the_details_list_the_tests_above_their_sql(models):
    async with desk_at(models) as desk:
        await desk.press("2")
        assert desk.listed[:2] == ["revenue", "orders"]
        assert "! succeeded orders" in " ".join(desk.text.split())
        assert "! 1 warned" in desk.text
        await desk.press("g", "enter")
        for text in ("✗ unique_id (2 rows)", "✗ not_null_id (1 row)", "select id from dw.revenue"):
            assert text in desk.text
        await desk.press("escape", "j", "enter")
        assert "Tests that warned" in desk.text
        assert "! is_usual (3 rows)" in desk.text


async def test_a_key_makes_a_rerun_a_full_refresh_only_where_that_applies(models):
    async with desk_at(models) as desk:
        await desk.press("2", "G", "r")
        assert "full refresh" not in desk.text
        await desk.press("B")
        assert "Only a rerun or a trigger of a dbt model" in desk.text
        await desk.press("escape", "g", "r")
        assert "B full refresh" in desk.text
        await desk.press("B")
        assert "It will run again, as a full refresh." in desk.text
        await desk.press("B")
        assert "It will run again." in desk.text
        await desk.press("B", "y")
        assert desk.audited[1].endswith(", as a full refresh")
        assert refreshing(models) == ["revenue"]
        models.finish("revenue")
        await desk.press("enter")
        await desk.until("full refresh · rerun")
        assert "dawnline.full_refresh" not in desk.text


async def test_a_key_makes_a_trigger_a_full_refresh(models):
    async with desk_at(models) as desk:
        await desk.press("2", "g", "X", "enter", "B")
        assert "rebuilds the table of revenue from nothing" in desk.text
        await desk.press("y")
        assert desk.audited[:2] == ("trigger", "revenue, as a full refresh")
        assert refreshing(models) == ["revenue"]
