import re

import pytest

from tests.commands import Shell
from tests.projects import DAY

HISTORY = "node,scheduled,started,finished,state\n" + "".join(
    f"{node},2025-03-0{day}T02:00,2025-03-0{day}T{start},2025-03-0{day}T{end},succeeded\n"
    for day, load_end, report_end in ((1, "02:30", "03:00"), (2, "02:30", "03:00"), (3, "04:00", "04:30"))
    for node, start, end in (("load", "02:00", load_end), ("report", load_end, report_end))
)


@pytest.fixture
def dawnline(shell):
    made = shell(
        """
        load: {shell: x, schedule: daily 02:00}
        ready: {after: [load], schedule: daily 02:00}
        report: {shell: x, after: [ready], schedule: daily 02:00}
        """,
        "timezone: Asia/Shanghai\nbaselines: {morning: {nodes: [report], committed: '04:00', margin: 30m}}",
        {"history.csv": HISTORY},
    )
    made.json("import", "history", made.root / "history.csv")
    return made


def test_the_board_at_a_time_goes_by_what_was_known_then(dawnline):
    (row,) = dawnline.json("baselines", "--day", "2025-03-03", "--at", "02:10")
    assert (
        row
        | {
            "name": "morning",
            "committed": "2025-03-03T04:00:00+08:00",
            "alert_time": "2025-03-03T03:30:00+08:00",
            "estimated_finish": "2025-03-03T03:00:00+08:00",
            "usual_finish": "2025-03-03T03:00:00+08:00",
            "status": "safe",
            "finished": None,
            "key_instance": "load@2025-03-03T02:00",
            "blocked_by": [],
        }
        == row
    )
    assert dawnline.json("baselines", "--at", "2025-03-02T19:40Z")[0]["status"] == "overtime"


def test_a_finished_day_shows_its_actual_finish(dawnline):
    (row,) = dawnline.json("baselines", "--day", "2025-03-03")
    assert (row["status"], row["key_instance"]) == ("overtime", None)
    assert row["finished"] == row["estimated_finish"] == "2025-03-03T04:30:00+08:00"
    assert "30m late" in dawnline("baselines", "--day", "2025-03-03").out


def test_the_key_path_runs_through_a_virtual_node_that_history_has_no_row_for(dawnline):
    found = dawnline.json("keypath", "MORNING", "--day", "2025-03-03", "--at", "04:10")
    assert [each.partition("@")[0] for each in found["key_path"]] == ["load", "ready", "report"]
    assert [
        found["scope"][0][key][11:16] for key in ("start", "finish", "latest_start", "latest_finish")
    ] == [
        "02:00",
        "04:00",
        "02:30",
        "03:00",
    ]


@pytest.mark.slow
def test_a_day_with_no_stored_instances_is_forecast_from_its_plan(dawnline):
    arguments = ("keypath", "morning", "--day", "2999-01-01", "--at", "00:00")
    assert dawnline.json(*arguments)["estimated_finish"] == "2999-01-01T03:00:00+08:00"
    text = dawnline(*arguments, "--what-if", "load=3h").out
    assert re.search("without the what-if  (✓ safe|△ uncertain)  estimate 03:00", text)


@pytest.mark.parametrize(
    "arguments",
    [
        ["keypath", "mourning"],
        ["baselines", "--at", "3 o'clock"],
        ["ack", "99"],
        ["keypath", "morning", "--hour", "2"],
    ],
)
def test_bad_usage_exits_2(dawnline, arguments):
    assert dawnline(*arguments).code == 2


@pytest.mark.slow
def test_a_rerun_is_shown_as_a_restatement(shell):
    dawnline = shell(
        "load: {shell: 'true', schedule: daily 02:00}",
        "baselines: {morning: {nodes: [load], committed: '04:00'}}",
        {
            "history.csv": HISTORY.partition("\n")[0]
            + "\nload,2025-03-01T02:00,2025-03-01T02:00,2025-03-01T02:30,succeeded\n"
        },
    )
    day = ("--day", "2025-03-01")
    kept = {"status": "safe", "finished": "2025-03-01T02:30:00+00:00"}
    dawnline.json("import", "history", dawnline.root / "history.csv")
    dawnline.json("rerun", "load@2025-03-01", "--yes")
    (row,) = dawnline.json("baselines", *day)
    assert row.items() >= kept.items()
    assert (row["restated"], row["restating"]["key_instance"]) == (None, "load@2025-03-01T02:00")

    dawnline.json("run", *day)
    for found in (dawnline.json("baselines", *day)[0], dawnline.json("keypath", "morning", *day)):
        assert found.items() >= kept.items()
        assert (found["restated"], found["restating"]) == (dawnline.json("ls", *day)[0]["finished"], None)
    assert "first finished at 02:30, and that stands (restated at" in dawnline("baselines", *day).out


def test_the_key_path_does_not_count_the_wait_for_a_rerun_as_a_wait_for_a_slot(night):
    n = night(
        "load: {shell: x, schedule: daily 01:00, expected: 10m}",
        "baselines: {morning: {nodes: [load], committed: '04:00'}}",
    )
    n.go_to("01:00")
    n.go_to("01:05")
    n.finish("load", code=1)
    n.go_to("01:07")
    n.operate("rerun", "load")
    n.go_to("01:17")
    n.finish_all()
    dawnline, command = Shell(n.root), ("keypath", "morning", "--day", DAY)
    assert "failed after 5m; waited 2m for a person" in dawnline(*command).out
    (load,) = dawnline.json(*command)["scope"]
    assert (load["waits_for_slot"], load["waits_for_person"], load["failed_for"]) == (0, 120, 300)
    assert [(span["kind"], span["start"][11:16]) for span in load["spans"]] == [
        ("failed", "01:00"),
        ("person", "01:05"),
        ("running", "01:07"),
    ]


def test_the_advice_is_in_the_json_and_the_text_fits_80_columns(dawnline, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    moment = ("--day", "2025-03-03", "--at", "03:50")
    (advice,) = dawnline.json("keypath", "morning", *moment)["advice"]
    assert (advice["action"], advice["target"]) == ("restart", "load@2025-03-03T02:00")
    assert advice["saves"] > 0
    assert advice["command"] is None  # Nothing can be done about a past moment.
    path, board = dawnline("keypath", "morning", *moment).out, dawnline("baselines", *moment).out
    assert "1. Restart load: saves" in path
    assert "morning waits on load@2025-03-03T02:00" in board
    for text in (path, board):
        assert "The chance of being late is >99%." in text
        assert max(map(len, text.splitlines())) <= 80


def test_a_backtest_reports_errors_misses_and_a_committed_time(dawnline, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    found = dawnline.json("backtest", "MORNING")
    assert (found["nights"], found["kept"], found["suggested_committed"]) == (3, 2, "04:30")
    (miss,) = found["misses"]
    assert (miss["finished"], miss["late_by"]) == ("2025-03-03T04:30:00+08:00", 1800)
    assert "2025-03-03T02:30" < miss["called"] < "2025-03-03T03:00"
    text = dawnline("backtest", "morning").out
    assert "3 nights: 2 kept, 1 missed" in text
    assert "04:30 would have been kept on 95%" in text
    assert max(map(len, text.splitlines())) <= 80
    assert "did you mean" in dawnline("backtest", "mourning").err
    assert dawnline("backtest", "morning", "--days", "0").code == 2


def test_a_backtest_with_no_history_says_so(shell):
    dawnline = shell(
        "a: {shell: x, schedule: daily 02:00}", "baselines: {m: {nodes: [a], committed: '04:00'}}"
    )
    assert "m has no finished night" in dawnline("backtest", "m").out
    found = dawnline.json("backtest", "m")
    assert (found["nights"], found["points"], found["suggested_committed"]) == (0, [], None)


def test_the_text_does_not_call_a_promise_safe_that_may_well_be_late(shell):
    finishes = ["02:40", "03:15", "03:00", "03:30", "02:50"] * 4
    history = "node,scheduled,started,finished,state\n" + "".join(
        f"a,2025-03-{day:02}T02:00,2025-03-{day:02}T02:00,2025-03-{day:02}T{finish},succeeded\n"
        for day, finish in enumerate(finishes, start=1)
    )
    settings = "baselines: {m: {nodes: [a], committed: '03:10', margin: 1m}}"
    dawnline = shell("a: {shell: x, schedule: daily 02:00}", settings, {"history.csv": history})
    dawnline.json("import", "history", dawnline.root / "history.csv")
    moment = ("--day", "2025-03-20", "--at", "02:01")
    (row,) = dawnline.json("baselines", *moment)
    assert row["status"] == "safe"
    for text in (dawnline("baselines", *moment).out, dawnline("keypath", "m", *moment).out):
        assert "△ uncertain" in text
        assert "safe" not in text
        assert re.search(r"8 nights in 10 finish between .* The chance of being late is \d\d%", text)
