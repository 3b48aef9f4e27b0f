"""Which results an instance reads, and that retention keeps them for as long as they are needed."""

from contextlib import closing
from datetime import timedelta

import pytest
from sqlalchemy import func, select

from dawnline.core.common.env_references import for_display
from dawnline.core.model.past_run import PastRun
from dawnline.core.model.requests import Backfill, ImportHistory, Trigger
from dawnline.core.store.backup import back_up
from dawnline.core.store.sqlite import SqliteDatabase
from dawnline.core.store.tables import ATTEMPT, EDGE, INSTANCE, TRIGGERED_RUN
from tests.projects import DAY, at, midnight_tasks

READS = "params: {x: '${result:a:x}'}"
WATERMARK = "previous: [self], params: {x: '${result:self:x:-start}'}"


def day(number):
    return DAY + timedelta(number)


def value(n, name, parameter="x"):
    _, job = n.executor.running[n[name].id]
    return for_display(job.values[parameter])


def go_to_day(n, number):
    n.go_to(f"{day(number)}T00:00")


def rows(n, table, *conditions):
    with n.workspace.state.snapshot() as snapshot:
        return snapshot.connection.execute(
            select(func.count()).select_from(table).where(*conditions)
        ).scalar()


def test_several_instances_give_one_list_in_the_order_of_their_times(night):
    n = night(midnight_tasks(a="schedule: '0 0,1 * * *'", each="for_each: '${result:a:x}'", one=READS))
    n.go_to("01:00")
    n.finish(f"a@{DAY}T01:00", x="late")
    n.finish(f"a@{DAY}T00:00", x="early")
    assert [item.item for item in n.workspace.instances.items(n["each"].key)] == ["early", "late"]
    assert "is a list of 2 values" in n["one"].reason


def test_each_attempt_reads_results_again_and_other_values_stay_until_fresh_params(night):
    def nodes(tag):
        return midnight_tasks(
            a="", b=f"retries: 1, retry_delay: 1m, params: {{x: '${{result:a:x}}', tag: {tag}}}"
        )

    n = night(nodes("old"))
    n.finish("a", x="1")
    n.finish("b", code=1)
    n.deploy(nodes("new"))
    n.operate("rerun", "a")
    n.finish("a", x="2")
    n.go_to("00:01")
    assert (value(n, "b"), value(n, "b", "tag")) == ("2", "old")
    n.finish("b")
    n.operate("rerun", "b", fresh_params=True)
    assert (value(n, "b"), value(n, "b", "tag")) == ("2", "new")


def test_results_follow_both_nodes_through_a_rename(night):
    n = night(midnight_tasks(a="", b=READS))
    n.finish("a", x="1")
    n.finish("b")
    n.deploy(midnight_tasks(c="renamed_from: a", d="renamed_from: b, params: {x: '${result:c:x}'}"))
    n.operate("rerun", "d")
    assert value(n, "d") == "1"


@pytest.mark.parametrize("how", ["backfill", "retry"])
def test_an_instance_that_ran_before_its_node_read_a_result_waits_for_it_and_reads_it(night, how):
    n = night(midnight_tasks(a="", b="retries: 1, retry_delay: 1m"))
    n.finish("b", code=int(how == "retry"))
    n.deploy(midnight_tasks(a="", b=READS))
    if how == "backfill":
        n.finish("a")
        n.ask(Backfill(DAY, DAY))
    n.go_to("00:01")
    assert n.running == [n["a"].id]
    n.finish("a", x="1")
    assert value(n, "b") == "1"


def test_a_watermark_passes_over_skipped_marked_and_triggered_instances(night):
    n = night(midnight_tasks(a=f"{WATERMARK}, when: {{value: '$[dd]', is_not: '11'}}"))
    assert value(n, "a") == "start"
    n.finish("a", x="first")
    go_to_day(n, 1)
    go_to_day(n, 2)
    n.finish("a", code=1, x="unfinished")
    n.operate("mark-success", "a")
    run = n.ask(Trigger("a")).request
    assert value(n, f"a@run-{run}") == "first"
    n.finish(f"a@run-{run}", x="triggered")
    go_to_day(n, 3)
    assert value(n, "a") == "first"


def test_a_backfill_carries_its_own_watermark_from_day_to_day(night):
    n = night(midnight_tasks(a=WATERMARK))
    n.finish("a", x="today")
    n.ask(Backfill(day(-2), day(-1)))
    assert value(n, f"a@{day(-2)}") == "start"
    n.finish(f"a@{day(-2)}", x="older")
    assert value(n, f"a@{day(-1)}") == "older"
    n.finish(f"a@{day(-1)}", x="old")
    go_to_day(n, 1)
    assert value(n, "a") == "today"


@pytest.mark.slow
def test_retention_keeps_a_watermark_until_a_later_success_replaces_it(night):
    n = night(midnight_tasks(a=WATERMARK), "retention: 7d")
    n.finish("a", x="first")
    for number in range(1, 13):
        go_to_day(n, number)
        n.operate("mark-success", "a")
    go_to_day(n, 13)
    assert value(n, "a") == "first"
    n.finish("a", x="second")
    go_to_day(n, 14)
    assert n.workspace.instances.matching(DAY, ["a"]) == []


@pytest.mark.slow
def test_retention_keeps_the_results_and_the_skips_that_an_open_child_will_look_at(night):
    later = "schedule: daily 00:01"
    nodes = midnight_tasks(
        a="", never="when: {value: a, is: b}", b=f"{later}, {READS}", c=f"{later}, after: [never]"
    )
    n = night(nodes, "retention: 7d")
    n.operate("freeze", "b", "c")
    for number in range(13):
        go_to_day(n, number)
        n.finish_all()
        n.operate("rerun", "a")
        n.finish("a", x=str(number))
    n.operate("unfreeze", f"b@{DAY}", f"c@{DAY}")
    assert (value(n, f"b@{DAY}"), n[f"c@{DAY}"].dry_run) == ("0", "condition")


@pytest.mark.slow
def test_retention_deletes_the_items_of_a_loop_with_it(night):
    n = night(midnight_tasks(a="for_each: [x, y]"), "retention: 7d")
    for number in range(12):
        go_to_day(n, number)
        n.finish_all()
    assert rows(n, INSTANCE, INSTANCE.c.day == DAY) == 0
    assert rows(n, ATTEMPT) == rows(n, INSTANCE, INSTANCE.c.attempts > 0) == 33


def test_retention_deletes_triggered_runs_whole_and_keeps_their_keys(night):
    nodes = midnight_tasks(a="schedule: manual, for_each: [x, y]", b="schedule: manual, after: [a]")
    n = night(nodes, "retention: 7d")
    with_key = n.ask(Trigger("a", downstream=True, key="once")).request
    n.ask(Trigger("a", downstream=True))
    n.finish_all()
    unfinished = n.ask(Trigger("a", downstream=True)).request
    n.operate("freeze", f"b@run-{unfinished}")
    n.finish_all()
    go_to_day(n, 9)
    assert [rows(n, table) for table in (INSTANCE, ATTEMPT, EDGE, TRIGGERED_RUN)] == [4, 3, 1, 2]
    assert n.ask(Trigger("a", key="once")).text.startswith(f"run {with_key} has the same key")
    assert not n.workspace.instances.is_purged(DAY)


def test_retention_keeps_the_watermark_of_a_node_that_is_only_triggered(night):
    n = night(midnight_tasks(a=f"schedule: manual, {WATERMARK}"), "retention: 7d")
    for mark in ("first", "second"):
        n.ask(Trigger("a"))
        n.finish(*n.running, x=mark)
    go_to_day(n, 9)
    assert rows(n, INSTANCE) == 1
    run = n.ask(Trigger("a")).request
    assert value(n, f"a@run-{run}") == "second"


def test_a_watermark_passes_over_an_imported_run_because_that_has_no_results(night):
    n = night(midnight_tasks(a=WATERMARK))
    n.finish("a", x="first")
    n.operate("freeze", f"a@{day(1)}")
    n.go_to(f"{day(1)}T01:00")
    began = at(f"{day(1)}T00:00")
    n.ask(ImportHistory({"a": [PastRun(began, began + 60, "succeeded", int(began))]}))
    assert n["a"].imported
    go_to_day(n, 2)
    assert value(n, "a") == "first"


def test_a_backup_holds_items_results_and_triggered_runs(night, tmp_path):
    n = night(midnight_tasks(a="schedule: manual, for_each: [x, y]"))
    n.ask(Trigger("a", key="once"))
    n.finish(*n.running, x="1")
    file = tmp_path / "backup.db"
    back_up(n.workspace.state.database, file)
    with (
        closing(SqliteDatabase.open(file)) as copy,
        copy.read() as saved,
        n.workspace.state.snapshot() as live,
    ):
        for table in (INSTANCE, ATTEMPT, TRIGGERED_RUN):
            original = set(live.connection.execute(select(table)))
            assert original
            assert set(saved.execute(select(table))) == original
