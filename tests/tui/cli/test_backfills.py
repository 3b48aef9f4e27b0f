import pytest

from tests.commands import wait_until

RANGE = ("backfill", "--from", "2025-03-01", "--to", "2025-03-03")
NODES = """
    a: {shell: 'echo a$gmtdate >> runs; [ ! -e bad$gmtdate ]', valid_until: 2025-12-31}
    b: {shell: echo b$gmtdate >> runs, after: [a], valid_until: 2025-12-31}
"""
IN_ORDER = [f"{node}2025030{day}" for day in "123" for node in "ab"]


@pytest.mark.slow
def test_waiting_hosts_the_engine_and_runs_the_days_in_order_again_if_need_be(shell):
    dawnline = shell(NODES)
    preview = dawnline(*RANGE)
    assert (preview.code, "each day: 2 run for the first time" in preview.out) == (2, True)
    for _ in range(2):
        answer = dawnline.json(*RANGE, "--yes", "--wait")
    assert (answer["state"], len(answer["affected"]), dawnline.read("runs")) == ("succeeded", 6, IN_ORDER * 2)
    assert [(each["state"], each["days_done"]) for each in dawnline.json("backfills")] == [
        ("succeeded", 3)
    ] * 2


@pytest.mark.slow
def test_a_failed_day_stops_it_with_exit_1(shell):
    dawnline = shell(NODES, files={"bad20250302": ""})
    reply = dawnline(*RANGE, "--yes", "--wait")
    assert (reply.code, "days from 2025-03-03 on are untouched" in reply.err) == (1, True)
    assert dawnline.read("runs") == IN_ORDER[:3]
    assert "failed" in dawnline("backfills").out


@pytest.mark.slow
def test_waiting_returns_when_a_day_is_held_up(shell):
    dawnline = shell(NODES)
    dawnline("pause", "b", "--yes")
    reply = dawnline(*RANGE, "--yes", "--wait")
    assert (reply.code, "is frozen" in reply.out, "b is paused" in reply.out) == (1, True, True)


@pytest.mark.slow
def test_without_waiting_it_is_left_to_the_engine_and_can_be_cancelled(shell):
    dawnline = shell(NODES)
    number = dawnline.json(*RANGE, "--yes")["backfill"]
    assert len(dawnline.json("backfill", "--cancel", number, "--yes")["affected"]) == 2
    assert dawnline.states("2025-03-01") == {}
    dawnline.json(*RANGE, "--yes")
    dawnline.serve()
    wait_until(lambda: [each["state"] for each in dawnline.json("backfills")] == ["cancelled", "succeeded"])
    assert dawnline.read("runs") == IN_ORDER


@pytest.mark.slow
def test_keep_going_lists_the_failed_day_and_a_resume_runs_only_that_day(shell):
    dawnline = shell(NODES, files={"bad20250302": ""})
    reply = dawnline(*RANGE, "--keep-going", "--slots", "1", "--yes", "--wait")
    (listed,) = dawnline.json("backfills")
    assert (reply.code, listed["days_done"], listed["failed_days"]) == (1, 2, ["2025-03-02"])
    for text in (reply.err, dawnline("backfills").out):
        assert "1 day failed: 2025-03-02" in text
        assert f"dawnline backfill --resume {listed['id']}" in text
    assert "leave out --from" in dawnline(*RANGE, "--resume", listed["id"]).err
    (dawnline.root / "bad20250302").unlink()
    answer = dawnline.json("backfill", "--resume", listed["id"], "--yes", "--wait")
    assert (answer["state"], answer["backfill"], len(answer["affected"])) == ("succeeded", listed["id"], 2)
    assert dawnline.read("runs") == [*IN_ORDER[:3], *IN_ORDER[4:], *IN_ORDER[2:4]]


@pytest.mark.slow
def test_waiting_returns_when_the_other_days_wait_for_the_failed_one(shell):
    dawnline = shell(NODES.replace("]', valid", "]', previous: [self], valid"), files={"bad20250301": ""})
    reply = dawnline(*RANGE, "--keep-going", "--yes", "--wait")
    assert (reply.code, dawnline.read("runs")) == (1, IN_ORDER[:1])
    assert "2 days blocked by a failure: 2025-03-02 to 2025-03-03" in reply.err
