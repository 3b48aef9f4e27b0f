from datetime import timedelta

import pytest

from dawnline.core.model.past_run import PastRun
from dawnline.core.model.requests import ImportHistory
from dawnline.core.store.folder import StateFolder
from tests.commands import Shell
from tests.past_nights import CHANGED_NODES, SETTINGS, SLOW_DAYS, with_past
from tests.projects import DAY, at

pytestmark = pytest.mark.slow
ON_BOTH_DATABASES = pytest.mark.parametrize("state_url", ["sqlite", "postgres"], indirect=True)


@pytest.fixture
def commands(monkeypatch):
    """Call it with a project, to run commands on the project's own clock."""

    def make(project):
        monkeypatch.setattr(StateFolder, "clock", lambda folder: project.clock)
        return Shell(project.root)

    return make


def days_ago(days):
    return str(DAY - timedelta(days))


@ON_BOTH_DATABASES
def test_history_lists_the_last_days_oldest_first(night, commands):
    dawnline = commands(with_past(night))
    rows = dawnline.json("history", "FETCH_PAYMENTS", "--days", 3)
    assert [(row["id"], row["state"], row["attempts"], row["dry_run"]) for row in rows] == [
        (f"fetch_payments@{days_ago(2)}T01:30", "succeeded", 2, False),
        (f"fetch_payments@{days_ago(1)}T01:30", "failed", 1, False),
        (f"fetch_payments@{DAY}T01:30", "waiting", 0, False),
    ]
    assert " ".join(rows[0]) == "id scheduled state dry_run started finished duration attempts version"
    assert rows[0]["duration"] == pytest.approx(300, rel=0.15)
    assert rows[1]["scheduled"] == rows[1]["started"] == f"{days_ago(1)}T01:30:00+00:00"
    assert [rows[2][key] for key in ("started", "finished", "duration", "version")] == [None] * 4
    assert len(dawnline.json("history", "fetch_payments")) == 30
    assert len(dawnline.json("history", "poll_stock", "--days", 2)) == 48
    assert "22 more cycles later today" in dawnline("history", "poll_stock", "--days", 2).out


@ON_BOTH_DATABASES
def test_trends_name_the_change_its_deploy_and_the_baseline_that_will_be_missed(night, commands):
    project = with_past(night)
    project.deploy(
        CHANGED_NODES.replace("clean_orders: {", "tidy: {renamed_from: clean_orders, ").replace(
            "[clean_orders]", "[tidy]"
        ),
        SETTINGS,
    )
    dawnline = commands(project)
    growing, step, failing = dawnline.json("trends")
    assert (growing["node"], growing["since"], growing["deploy"]) == ("build_facts", days_ago(29), None)
    assert list(growing) == ["node", "before", "now", "since", "failures", "baselines", "deploy", "will_miss"]
    assert (growing["before"], growing["now"]) == pytest.approx((61 * 60, 89 * 60), rel=0.05)
    # The night takes 10 + 40 + 89 + 15 minutes, so 26 of its 180 are left, and it loses one each day.
    (miss,) = growing["will_miss"]
    assert miss["baseline"] == "morning"
    assert days_ago(-20) < miss["day"] < days_ago(-34)
    assert (step["node"], step["since"], step["baselines"]) == ("tidy", days_ago(SLOW_DAYS), ["morning"])
    assert step["will_miss"] == []  # It is on the key path, but it does not grow.
    assert (step["before"], step["now"]) == pytest.approx((1200, 2400), rel=0.05)
    assert (step["deploy"]["version"], step["deploy"]["changed_node"], step["failures"]) == (2, True, 0)
    assert (failing["node"], failing["failures"], failing["baselines"]) == ("fetch_payments", 6, [])
    text = dawnline("trends").out
    assert "fails in 67% of runs (was 0%)" in text
    assert "It began with deploy 2" in text
    assert f"At this rate, morning will be missed from {miss['day']}" in text
    assert "tidy" not in [each["node"] for each in dawnline.json("trends", "--days", 5)]
    assert len(dawnline.json("history", "tidy")) == 30


def test_a_step_that_already_makes_a_baseline_late_says_so(night, commands):
    project = night(
        "a: {shell: x, schedule: daily 01:00}", "baselines: {early: {nodes: [a], committed: '01:30'}}"
    )
    times = {age: int(at("01:00")) - age * 86400 for age in range(30, 0, -1)}

    def import_days(ages):
        runs = [PastRun(times[n], times[n] + (2400 if n <= 5 else 1200), "succeeded", times[n]) for n in ages]
        project.ask(ImportHistory({"a": runs}))

    dawnline = commands(project)
    import_days(range(3, 0, -1))
    assert "too little history" in dawnline("trends").err
    import_days(range(30, 3, -1))
    assert dawnline.json("trends")[0]["will_miss"] == [{"baseline": "early", "day": days_ago(-1)}]
    assert "early is missed even on an ordinary night" in dawnline("trends").out


def test_history_has_the_last_attempts_own_duration_and_version(night, commands):
    nodes = "a: {shell: x, schedule: daily 01:00}"
    project = night(nodes, "timezone: Pacific/Kiritimati", deployed="2026-03-10T00:00+14:00")
    project.deploy(nodes.replace("x,", "y,"), "timezone: Pacific/Kiritimati")
    project.go_to("2026-03-10T01:00+14:00")
    project.go_to("2026-03-10T01:05+14:00")
    project.finish("a", code=1)
    project.go_to("2026-03-10T09:00+14:00")
    project.operate("mark-success", "a")
    (row,) = commands(project).json("history", "a", "--days", 1)
    assert (row["scheduled"], row["duration"], row["version"]) == ("2026-03-10T01:00:00+14:00", 300, 2)


def test_slow_reruns_of_old_days_are_no_trend(night, commands):
    project = night("a: {shell: x, schedule: daily 01:00}")
    times = [int(at("01:00")) - age * 86400 for age in range(1, 21)]
    project.ask(ImportHistory({"a": [PastRun(each, each + 60, "succeeded", each) for each in times]}))
    project.operate("rerun", *(f"a@{days_ago(age)}" for age in range(1, 7)))
    project.go_to("00:30")
    project.finish_all()
    dawnline = commands(project)
    assert dawnline.json("history", "a")[-2]["duration"] == 1800
    assert dawnline.json("trends") == []
    assert "No node has become clearly slower" in dawnline("trends").out


def test_no_history_and_bad_input_get_clear_answers(night, commands):
    dawnline = commands(night("by_hand: {shell: x, schedule: manual}"))
    assert dawnline.json("history", "by_hand") == dawnline.json("trends") == []
    assert "by_hand has no instances from 2026-02-09 to 2026-03-10" in dawnline("history", "by_hand").err
    assert "No node has run since 2026-02-09" in dawnline("trends").err
    unknown = dawnline("history", "by_hnad")
    assert (unknown.code, "did you mean" in unknown.err.lower()) == (2, True)
    for days in ("0", "-1", "week", "999999999"):
        assert dawnline("trends", "--days", days).code == 2
        assert "--days" in dawnline("history", "by_hand", "--days", days).err
    assert dawnline.json("trends", "--days", 36_500) == []


def test_deleted_days_are_named(night, commands):
    project = night("a: {shell: x, schedule: daily 01:00}", "retention: 12d")
    for number in range(14):
        project.go_to(f"{DAY + timedelta(number)}T02:00")
        project.finish_all()
    for arguments in (["history", "a"], ["trends"]):
        assert f"Retention has deleted instances of {DAY}." in commands(project)(*arguments).err


def test_the_board_and_the_key_path_say_that_retention_has_deleted_a_day(night, commands):
    settings = "retention: 12d\nbaselines: {m: {nodes: [a], committed: '01:30'}}"
    project = night("a: {shell: x, schedule: daily 01:00}", settings)
    for number in range(14):
        project.go_to(f"{DAY + timedelta(number)}T02:00")
        project.finish_all()
        project.review()
    dawnline = commands(project)
    for command in (["baselines"], ["keypath", "m"]):
        for options in ([], ["--at", "01:15"]):
            text = dawnline(*command, "--day", DAY, *options).out
            assert f"Retention has deleted instances of {DAY}" in text
            assert "empty" not in text
    (row,) = dawnline.json("baselines", "--day", DAY, "--at", "01:15")
    assert (row["status"], row["note"][:9]) == ("empty", "Retention")
    assert dawnline.json("keypath", "m", "--day", DAY)["note"] == row["note"]
    assert dawnline.json("keypath", "m")["note"] is None


def weekly_history(night, minutes_at):
    """Import twelve Mondays of `weekly`, which the daily `report` waits for. DAY is a Tuesday."""
    project = night(
        """
        weekly: {shell: x, schedule: weekly mon 01:00}
        report: {shell: x, schedule: daily 01:00, after: [weekly]}
        """,
        "baselines: {daily: {nodes: [report], committed: '02:30'},"
        " mondays: {nodes: [weekly], committed: '02:20'}}",
    )
    runs = {"weekly": [], "report": []}
    for age in range(84, 0, -1):
        start = ready = int(at("01:00")) - age * 86400
        if age % 7 == 1:
            ready += round(60 * minutes_at(age))
            runs["weekly"].append(PastRun(start, ready, "succeeded", start))
        runs["report"].append(PastRun(ready, ready + 600, "succeeded", start))
    project.ask(ImportHistory(runs))
    return project


def test_a_slow_weekly_node_names_the_daily_baseline_that_it_makes_late(night, commands):
    (trend,) = commands(weekly_history(night, lambda age: 100 if age < 28 else 60)).json("trends")
    assert trend["will_miss"] == [{"baseline": name, "day": days_ago(-6)} for name in ("daily", "mondays")]


def test_a_growing_weekly_node_causes_its_miss_on_a_day_on_which_it_runs(night, commands):
    (trend,) = commands(weekly_history(night, lambda age: 72 - age / 2)).json("trends")
    assert [miss["day"] for miss in trend["will_miss"]] == [days_ago(-20)] * 2


@ON_BOTH_DATABASES
def test_a_node_that_always_fails_now_has_the_duration_of_its_failed_attempts(night, commands):
    project = night("a: {shell: x, schedule: daily 01:00}")
    times = [int(at("01:00")) - age * 86400 for age in range(40, 0, -1)]
    runs = [PastRun(each, each + 300, "succeeded", each) for each in times[:-7]]
    project.ask(
        ImportHistory({"a": runs + [PastRun(each, each + 40, "failed", each) for each in times[-7:]]})
    )
    (trend,) = commands(project).json("trends")
    assert (trend["before"], trend["now"], trend["failures"]) == (300, 40, 7)


LATE_EVENING = "a: {shell: x, schedule: daily 23:00}\ndone: {schedule: daily 23:00, after: [a]}"


@pytest.mark.parametrize("node", ["a", "done"])
def test_an_imported_promise_stays_on_the_board_after_midnight_until_it_finishes(night, commands, node):
    project = night(LATE_EVENING, f"baselines: {{m: {{nodes: [{node}], committed: '23:45'}}}}")
    start = int(at(f"{days_ago(3)}T23:00"))
    project.ask(ImportHistory({"a": [PastRun(start, start + 5400, "succeeded", start)]}))
    dawnline = commands(project)
    earlier, _ = dawnline.json("baselines", "--at", f"{days_ago(2)}T00:05")
    assert (earlier["day"], earlier["status"]) == (days_ago(3), "overtime")
    assert dawnline.json("keypath", "m", "--at", f"{days_ago(2)}T00:05")["day"] == days_ago(3)
    assert len(dawnline.json("baselines", "--at", f"{days_ago(2)}T00:35")) == 1


@pytest.mark.parametrize("is_recorded", [True, False])
def test_a_running_promise_stays_on_the_board_after_midnight(night, commands, is_recorded):
    project = night(LATE_EVENING, "baselines: {m: {nodes: [done], committed: '23:45'}}")
    project.go_to("23:00")
    if is_recorded:
        project.review()
    project.go_to(f"{days_ago(-1)}T00:05")
    earlier, _ = commands(project).json("baselines")
    assert (earlier["day"], earlier["status"]) == (str(DAY), "overtime")
