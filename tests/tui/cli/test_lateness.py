"""`explain` and `sla` on imported days."""

import csv
from datetime import datetime
from decimal import Decimal

import pytest

from tests.imported_nights import NODES, SETTINGS, TROUBLES, USUAL, history

FIRST_DAYS = {"2025-03-01": USUAL, "2025-03-02": USUAL}
DAY = "2025-03-03"


@pytest.fixture
def imported(shell):
    def make(nights, nodes=NODES, settings=SETTINGS):
        rows = nights if isinstance(nights, str) else history(nights)
        made = shell(nodes, settings, {"history.csv": rows})
        made.json("import", "history", made.root / "history.csv")
        return made

    return make


def causes(dawnline, *options, day=DAY):
    found = dawnline.json("explain", "morning", "--day", day, *options)
    delay = datetime.fromisoformat(found["finished"]) - datetime.fromisoformat(found["usual_finish"])
    assert sum(Decimal(str(each["seconds"])) for each in found["causes"]) == Decimal(
        str(delay.total_seconds())
    )
    return [(each["id"].partition("@")[0], each["kind"], each["seconds"]) for each in found["causes"]]


@pytest.mark.parametrize("kind", TROUBLES)
def test_each_cause_that_imported_rows_can_show(imported, kind):
    dawnline = imported(FIRST_DAYS | {DAY: TROUBLES[kind]})
    node = "arrived" if kind == "check" else "load"
    seconds = 3540 if kind == "person" else 3600
    assert causes(dawnline)[0] == (node, kind, seconds)
    (record,) = dawnline.json("sla")
    assert (record["name"], record["kept"], record["missed"]) == ("morning", 2, 1)
    (miss,) = record["misses"]
    assert (miss["day"], miss["late_by"]) == (DAY, 2400)
    assert miss["cause"] == {"id": f"{node}@{DAY}T01:00", "kind": kind, "seconds": seconds}


def test_the_texts(imported):
    dawnline = imported(FIRST_DAYS | {DAY: TROUBLES["slot"].replace("02:40", "02:35")})
    assert dawnline("explain", "MORNING", "--day", DAY).out.splitlines() == [
        "morning 2025-03-03  due 02:00  finished 02:35  ✗ 35m late",
        "That is 55m later than usual (01:40, the average of 2 nights).",
        "DELAY  KIND    INSTANCE                 WHAT HAPPENED",
        "+1h    slot    load@2025-03-03T01:00    waited 1h for a slot in the pool default"
        " (hog@2025-03-03T01:05 held it longest)",
        "-5m    faster  report@2025-03-03T01:00  took 5m, usually 10m",
    ]
    assert dawnline("sla").out.splitlines() == [
        "BASELINE  KEPT  MISSED  SHARE KEPT  DAYS",
        "morning   2     1       66.6%       2025-03-01 to 2025-03-03",
        "",
        "MISSED   DAY         RESULT    CAUSE  INSTANCE",
        "morning  2025-03-03  35m late  slot   load@2025-03-03T01:00",
    ]


def test_the_seconds_add_up_to_the_printed_times_which_are_the_boards(imported):
    nights = {
        "2025-02-28": USUAL.replace("01:40", "01:40:01"),
        DAY: TROUBLES["slow"].replace("40", "40:07.25"),
    }
    dawnline = imported(FIRST_DAYS | nights)
    assert causes(dawnline) == [("load", "slow", 3599.916667), ("report", "slow", 7)]
    (row,) = dawnline.json("baselines", "--day", DAY)
    found = dawnline.json("explain", "morning", "--day", DAY)
    assert (found["finished"], found["usual_finish"]) == (row["finished"], row["usual_finish"])


@pytest.mark.parametrize("node", ["report", "done"])
def test_a_baseline_node_with_no_rows_passes_with_its_parents_or_is_held_by_a_failure(imported, node):
    nights = {DAY: TROUBLES["slow"], "2025-03-04": "arrived 01:00 01:10, load 01:10 01:15 failed"}
    nights["2025-03-05"] = "hog 01:05 01:06"
    dawnline = imported(FIRST_DAYS | nights, settings=SETTINGS.replace("[report]", f"[{node}]"))
    assert causes(dawnline) == [("load", "slow", 3600)]
    (record,) = dawnline.json("sla")
    assert (
        record["kept"],
        [(m["day"], bool(m["finished"]), m["cause"]["kind"]) for m in record["misses"]],
    ) == (
        2,
        [(DAY, True, "slow"), ("2025-03-04", False, "failed")],
    )
    unfinished = dawnline.json("explain", "morning", "--day", "2025-03-04")
    assert (unfinished["finished"], unfinished["causes"][0]["id"]) == (None, "load@2025-03-04T01:00")


def test_a_wait_for_a_parent_that_has_no_rows_is_not_blamed_on_the_engine(imported):
    nights = {
        "2025-03-01": "report 01:30 01:40",
        "2025-03-02": "report 01:30 01:40",
        DAY: "report 02:30 02:40",
    }
    assert causes(imported(nights)) == [("report", "schedule", 3600)]


def test_the_first_finish_stands(imported):
    nights = FIRST_DAYS | {DAY: USUAL + ", report 14:00 14:10", "2025-03-04": USUAL}
    dawnline = imported(nights, NODES.replace("shell: x", "shell: 'true'"))
    dawnline.json("rerun", "report@2025-03-04", "--yes")
    dawnline.json("run", "--day", "2025-03-04", "--node", "report")
    assert [(each["kept"], each["missed"]) for each in dawnline.json("sla")] == [(4, 0)]
    assert causes(dawnline) == causes(dawnline, day="2025-03-04") == []


def test_a_day_that_was_run_by_hand_before_the_first_deploy_was_never_promised(shell):
    dawnline = shell("report: {shell: 'true', schedule: daily 01:00}", SETTINGS)
    dawnline.json("run", "--day", DAY)
    assert dawnline.json("sla", "--to", DAY) == [{"name": "morning", "kept": 0, "missed": 0, "misses": []}]
    assert dawnline.json("explain", "morning", "--day", DAY)["causes"][0]["kind"] == "person"


def test_without_a_usual_night_a_task_is_judged_by_its_own_past_runs(imported):
    earlier = "arrived 01:00 01:10, load 01:10 01:30"
    found = imported({"2025-03-02": earlier, DAY: TROUBLES["slow"]}).json("explain", "morning", "--day", DAY)
    assert found["usual_finish"] is None
    assert [(each["kind"], each["seconds"]) for each in found["causes"]] == [("slow", 3600)]


def test_an_hourly_baseline_counts_hours_and_is_compared_with_the_same_hour(imported):
    rows = "node,scheduled,started,finished,state\n" + "".join(
        f"poll,2025-03-0{day}T0{hour}:00,2025-03-0{day}T0{hour}:00,2025-03-0{day}T0{hour}:{minutes},ok\n"
        for day in (1, 2, 3)
        for hour, minutes in ((4, 10), (5, 50 if day == 3 else 30))
    )
    settings = "baselines: {morning: {nodes: [poll], committed: ':40'}}"
    dawnline = imported(rows, "poll: {shell: x, schedule: 'hourly :00'}", settings)
    assert causes(dawnline) == causes(dawnline, "--hour", 5) == [("poll", "slow", 1200)]
    assert causes(dawnline, "--hour", 4) == []
    assert "no promise for hour 9" in dawnline("explain", "morning", "--day", DAY, "--hour", 9).err
    (record,) = dawnline.json("sla", "--to", DAY)
    assert (record["kept"], [m["cycle"] for m in record["misses"]]) == (5, ["2025-03-03T05:00:00+00:00"])


def test_the_night_on_which_the_clocks_go_forward_is_an_hour_shorter(imported):
    usual = "arrived 01:00 01:10, load 01:10 03:30, report 03:30 03:40"
    shorter = "arrived 01:00 01:10, load 01:10 04:30, report 04:30 04:40"
    dawnline = imported(
        {"2025-03-28": usual, "2025-03-29": usual, "2025-03-30": shorter, "2025-03-31": usual}
    )
    assert causes(dawnline, day="2025-03-30") == [("arrived", "schedule", 3600)]
    assert causes(dawnline, day="2025-03-31") == [("arrived", "schedule", -1200)]
    assert (
        "the clocks went forward 1h during this night"
        in dawnline("explain", "morning", "--day", "2025-03-30").out
    )


def test_a_range_of_days_as_csv(imported):
    dawnline = imported(FIRST_DAYS | {DAY: TROUBLES["slow"], "2025-03-04": USUAL})
    file = dawnline.root / "sla.csv"
    assert dawnline.json("sla", "--from", "2025-03-02", "--to", DAY, "--csv", file)[0]["kept"] == 1
    rows = list(csv.DictReader(file.read_text("ascii").splitlines()))
    assert [(row["day"], row["result"], row["late_by"], row["cause"], row["cause_id"]) for row in rows] == [
        ("2025-03-02", "kept", "", "", ""),
        (DAY, "missed", "2400", "slow", "load@2025-03-03T01:00"),
    ]


def test_bad_input_and_empty_days_get_clear_answers(imported):
    dawnline = imported(FIRST_DAYS)
    for arguments, code, text in (
        (("explain", "mornin"), 2, "did you mean 'morning'?"),
        (("explain", "morning", "--hour", 3), 2, "is not an hourly baseline"),
        (("explain", "morning", "--day", "soon"), 2, "'soon'"),
        (("explain", "morning", "--day", "2024-01-01"), 0, "No runs are stored for 2024-01-01."),
        (("explain", "morning", "--day", "2025-03-01"), 0, "There is no earlier night to compare with"),
        (("sla", "--from", DAY, "--to", "2025-03-01"), 2, "is after the last day"),
        (("sla", "--from", "2999-01-01"), 0, "no promise was due"),
        (("sla", "--csv", dawnline.root / "absent/sla.csv"), 3, "cannot write"),
        (("sla", "--csv", "~no-such-user/sla.csv"), 3, "cannot write"),
        (("-C", "~no-such-user", "sla"), 2, "~no-such-user"),
    ):
        reply = dawnline(*arguments)
        assert (reply.code, text in reply.out + reply.err) == (code, True), reply


def test_the_longer_night_on_which_the_clocks_went_back_is_not_the_cause_of_a_later_miss(imported):
    usual = "arrived 01:00 01:10, load 01:10 03:30, report 03:30 03:40"
    nights = {f"2025-10-{day}": usual for day in (24, 25)}
    nights["2025-10-26"] = "arrived 01:00 01:10, load 01:10 01:30:00Z, report 01:30:00Z 01:40:00Z"
    nights["2025-10-27"] = usual.replace("03:40", "03:50")
    dawnline = imported(nights, settings=SETTINGS.replace("02:00", "03:45"))
    first = dawnline.json("explain", "morning", "--day", "2025-10-27")["causes"][0]
    assert (first["seconds"], first["text"]) == (
        1200,
        "the clocks went back 1h on 10-26, which is in the average",
    )
    (miss,) = dawnline.json("sla")[0]["misses"]
    assert miss["cause"] == {"id": "report@2025-10-27T01:00", "kind": "slow", "seconds": 600}


def test_the_csv_keeps_names_as_text(imported):
    settings = SETTINGS.replace("morning", "'-晨报'")
    dawnline = imported(FIRST_DAYS, settings=settings)
    dawnline.json("sla", "--csv", dawnline.root / "sla.csv")
    lines = (dawnline.root / "sla.csv").read_text("utf-8").splitlines()
    assert (lines[0][:9], lines[1][:5]) == ("\ufeffbaseline", "'-晨报,")


def test_a_project_with_no_baseline_and_no_state(shell):
    dawnline = shell(NODES)
    assert dawnline.json("sla") == []
    assert "There are no baselines" in dawnline("sla").err
    reply = dawnline("explain", "morning")
    assert (reply.code, "morning" in reply.err) == (2, True)


def test_a_first_night_that_lost_no_time_says_so(imported):
    found = imported({DAY: "load 01:00 01:30, report 01:30 01:40"}).json("explain", "morning", "--day", DAY)
    assert found["causes"] == []
    assert found["note"].endswith("and no wait or failure cost any time.")


def test_the_usual_duration_of_a_weekly_node_is_the_schedule(imported):
    nodes = """
        load: {shell: x, schedule: weekly mon 01:00}
        report: {shell: x, schedule: daily 01:00, after: [load]}
        """
    nights = {f"2025-03-{day:02}": "report 01:00 01:10" for day in range(1, 12)}
    nights["2025-03-03"] = "load 01:00 02:00, report 02:00 02:10"
    nights["2025-03-10"] = "load 01:00 02:09, report 02:09 02:19"
    dawnline = imported(nights, nodes)
    assert causes(dawnline, day="2025-03-10") == [("load", "schedule", 3600), ("load", "slow", 540)]
    text = dawnline("explain", "morning", "--day", "2025-03-10").out
    assert "runs on this day, but not on 8 of the usual nights" in text
    assert "took 1h9m, usually 1h" in text
    assert causes(dawnline) == [("load", "schedule", 3600)]
    assert causes(dawnline, day="2025-03-11") == []  # The two Mondays are not usual nights.


def test_a_very_long_wait_does_not_hide_a_slow_task(imported):
    nodes = (
        "load: {shell: x, schedule: daily 01:00}\nreport: {shell: x, schedule: daily 01:00, after: [load]}"
    )
    nights = dict.fromkeys(FIRST_DAYS, "load 01:00 01:01, report 01:01 01:10")
    nights[DAY] = "load 15:00 15:05, report 15:05 15:15"
    assert "took 5m, usually 1m" in imported(nights, nodes)("explain", "morning", "--day", DAY).out


def test_sentences_are_wrapped_at_the_width_of_the_terminal(imported, monkeypatch):
    dawnline = imported(FIRST_DAYS)
    monkeypatch.setenv("COLUMNS", "40")
    for arguments in (["explain", "morning", "--day", "2025-03-02"], ["history", "load", "--days", 9999]):
        assert len(dawnline(*arguments).out.splitlines()[-1]) <= 40


def test_the_time_to_spare_is_only_a_limit_while_a_duration_is_unknown(shell):
    settings = "baselines: {morning: {nodes: [a], committed: '05:00'}}"
    dawnline = shell("a: {shell: x, schedule: daily 03:00}", settings)
    assert "at most 2h to spare" in dawnline("explain", "morning", "--day", "tomorrow").out


def test_an_earlier_bad_night_is_not_part_of_the_usual_night(imported):
    nights = {f"2025-02-{day}": USUAL for day in range(22, 29)} | {"2025-02-25": TROUBLES["check"]}
    dawnline = imported(nights | {DAY: TROUBLES["slow"]})
    assert causes(dawnline) == [("load", "slow", 3600)]
