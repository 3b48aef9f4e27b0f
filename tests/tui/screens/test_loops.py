"""Loops, conditions and results in the console."""

import pytest

from tests.projects import DAY
from tests.tui.desk import WIDE, desk_at

NODES = """
    survey: &task {shell: x, schedule: daily 00:00}
    export: {<<: *task, for_each: "${result:survey:region}", max_parallel: 2}
    rebuild: {<<: *task, when: {value: "${result:survey:mode}", is: full}}
    report: {<<: *task, params: {mode: "${result:survey:mode}"}}
    broken: {<<: *task, when: {value: "${result:survey:mode}", is: quick}, env: {A: "${result:survey:nope}"}}
    publish: {<<: *task, after: [export], run_if: none_failed}
    """
BASELINE = "baselines: {morning: {nodes: [publish], committed: '06:00'}}"
AWKWARD = "[/b] 'a\"@b ${env:HOME} 北京\x1b[2J\t%24"
SHOWN = "[/b] 'a\"@b ${env:HOME} 北京\\x1b[2J\\x09%24"


def item(value):
    return f"export@{DAY}T00:00[{value}]"


def rows(desk):
    return [row.item or row.node for row in desk.console.pages[-1].body.rows]


@pytest.fixture
def running(night, pinned):
    """Of the four items, eu has succeeded, us has failed, and the others are running."""
    n = night(NODES, BASELINE)
    n.finish("survey", mode="quick", region=["eu", "us", "apac", "ops@latam"])
    n.write_log(item("us"), b"no route to us\n")
    n.finish(item("eu"), "report")
    n.finish(item("us"), code=1)
    return n


@pytest.fixture
def failed(running):
    running.finish_all()
    return running


async def test_a_loop_shows_its_progress_and_opens_into_its_items(running):
    async with desk_at(running) as desk:
        await desk.press("2")
        assert "1 failed · 1/4 done" in desk.text
        await desk.press("!")
        assert rows(desk) == ["broken", "export"]
        await desk.press("escape", "j", "right")
        assert rows(desk)[1:6] == ["export", "us", "apac", "ops@latam", "eu"]
        await desk.press("j", "j", "x", "y")
        assert running.running == [item("ops@latam")]
        assert "1 failed · 1 killed · 1/4" in desk.text
        await desk.press("left")
        assert desk.selected == "export"
        assert "apac" not in rows(desk)


async def test_three_keys_on_the_board_read_the_bad_items_log_and_rerun_it(failed):
    async with desk_at(failed) as desk:
        await desk.press("l")
        assert "no route to us" in desk.text
        assert item("us") in desk.text
        await desk.press("r", "y")
        assert failed.running == [item("us")]
        assert f"Will run again: {item('us')}" in desk.text
        await desk.press("u")
        assert rows(desk) == ["export", "us", "eu", "apac", "ops@latam"]


async def test_the_board_names_the_bad_item_of_a_running_loop(running):
    running.go_to("00:10")
    async with desk_at(running) as desk:
        assert "✗ export[us]  failed · exit code 1" in desk.text
        assert "›▶ export" in desk.text
        await desk.press("r", "y")
        assert running.states(item("us")) == ["queued"]


async def test_the_rerun_preview_names_the_items_and_offers_all(failed):
    async with desk_at(failed) as desk:
        await desk.press("r")
        assert "1 of its 4 items: us" in desk.text
        assert "Tab all items" in desk.text
        await desk.press("tab")
        assert "all its items" in desk.text
        await desk.press("y")
        assert failed.running == [item("eu"), item("us")]


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("APAC", ["export", "apac"]),
        ("ops@lat", ["export", "ops@latam"]),
        ("item:eu,apac", ["export", "apac", "eu"]),
        (item("us"), ["export", "us"]),
        ("state:failed", ["broken", "export", "us"]),
        ("export", ["export"]),
        ("state:succeeded", ["survey", "report"]),
    ],
)
async def test_a_filter_finds_items_in_a_folded_loop(running, words, expected):
    async with desk_at(running) as desk:
        await desk.press("2", "/", *words, "enter")
        assert rows(desk) == expected


async def test_an_open_loop_follows_a_new_list(failed):
    async with desk_at(failed) as desk:
        await desk.press("2", *"/export", "enter", "right")
        failed.operate("rerun", "survey", downstream=True)
        failed.finish("survey", mode="quick", region=["cn", "us"])
        await desk.settle()
        assert rows(desk) == ["export", "cn", "us"]


@pytest.mark.parametrize(
    ("node", "key", "expected"),
    [
        ("survey", "enter", "region = eu, us, apac, ops@latam"),
        ("report", "enter", "survey:mode = quick"),
        ("rebuild", "enter", "${result:survey:mode} is 'quick', but it runs only when"),
        ("rebuild", "w", "What skipped rebuild"),
        ("rebuild", "l", "is 'quick', but"),
        ("broken", "l", "It could not start, so it has no log"),
        ("export", "i", "For each   ${result:survey:region}"),
        ("publish", "i", "Run if     none_failed"),
    ],
)
async def test_results_and_conditions_are_explained(failed, node, key, expected):
    async with desk_at(failed) as desk:
        await desk.press("2", "/", *node, "enter", key)
        assert expected in desk.text


async def test_every_one_of_many_results_can_be_found(night, pinned):
    n = night("survey: {shell: x, schedule: daily 00:00}")
    n.finish("survey", file=[f"part-{number}" for number in range(10_000)])
    async with desk_at(n) as desk:
        await desk.press("enter")
        assert "(10,000 values)" in desk.text
        assert "Press v" in desk.text
        await desk.press("v", "G")
        assert "10,000  part-9999" in desk.text


@pytest.mark.slow
async def test_data_stays_text_on_every_screen(night, pinned):
    n = night(NODES, BASELINE)
    n.finish("survey", mode=AWKWARD, region=[AWKWARD])
    n.write_log(item(AWKWARD), b"oops\n")
    n.finish(item(AWKWARD), code=1)
    async with desk_at(n, WIDE) as desk:

        def check():
            assert not {"\x1b", "\ufdd0", "\ufdd1"} & set(desk.text)
            assert "cannot be shown" not in desk.text

        for key in "1345678":
            await desk.press(key)
            check()
        await desk.press("2", "right")
        for _ in rows(desk):
            for key in ("enter", *"lwvudizhr"):
                await desk.press(key)
                check()
                await desk.press("2" if key != "r" else "escape")
            await desk.press("j")
        await desk.press("g", "l")
        assert item(SHOWN) in desk.text
        await desk.press("F", *"oops", "enter")
        await desk.until("1 line")
        assert item(SHOWN) in desk.text
