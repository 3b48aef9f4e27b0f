import signal
import subprocess

import pytest

from tests.commands import PAST, is_alive
from tests.projects import write_project

LINGERING = "shell: 'setsid sleep 600 & echo $! $$ > pids; echo begun; sleep 600'"


def test_it_runs_alone_with_the_days_values_and_leaves_no_state(shell):
    dawnline = shell("""
        parent: {shell: exit 1}
        load: {after: parent, schedule: manual, shell: 'echo $1 $DAWNLINE_INSTANCE', params: {d: $bizdate}}
    """)
    before = sorted(dawnline.root.rglob("*"))
    reply = dawnline("test", "LOAD", "--day", PAST)
    assert (reply.code, reply.out) == (0, f"20250309 load@{PAST}T00:00\n")
    assert dawnline("test", "load", "--bizdate", "2025-03-09").out == reply.out
    assert sorted(dawnline.root.rglob("*")) == before


def test_it_runs_the_files_and_not_the_live_version(shell):
    dawnline = shell("load: {shell: echo old}")
    before = dawnline.json("ls", "--day", PAST)
    write_project(dawnline.root, "load: {shell: printf new; exit 7, retries: 3}")
    reply = dawnline("test", "load", "--day", PAST, "--json")
    assert (reply.code, reply.json["state"], reply.json["exit_code"]) == (1, "failed", 7)
    assert reply.err.splitlines()[1:] == ["new"]
    assert dawnline.json("ls", "--day", PAST) == before


def test_a_sub_daily_node_takes_its_first_instance_or_the_one_named(shell):
    dawnline = shell("poll: {schedule: 'hourly :15', shell: echo $cyctime}")
    assert dawnline("test", "poll", "--day", PAST).out == "20250310001500\n"
    assert dawnline("test", "poll@5:15", "--day", PAST).out == "20250310051500\n"
    assert dawnline("test", f"poll@{PAST}T23:15").out == "20250310231500\n"
    for words in (["poll@05:00"], [f"poll@{PAST}", "--day", "today"], ["pol"], ["poll@"]):
        assert dawnline("test", *words).code == 2


def test_a_virtual_node_has_nothing_to_run(shell):
    reply = shell("join: {}")("test", "join")
    assert (reply.code, "nothing to run" in reply.out) == (0, True)


def test_a_task_that_cannot_start_says_why(shell):
    reply = shell("load: {shell: 'echo ${env:NOT_SET}'}")("test", "load")
    assert (reply.code, "NOT_SET is not set" in reply.err) == (1, True)


@pytest.mark.slow
def test_the_timeout_fails_it(shell):
    result = shell("load: {shell: sleep 600, timeout: 1s}").json("test", "load", code=1)
    assert (result["state"], result["reason"]) == ("failed", "timed out after 1s")


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGHUP])
def test_output_streams_and_an_interruption_kills_all_that_it_started(shell, number):
    dawnline = shell(f"load: {{{LINGERING}}}")
    process = dawnline.start(
        "test", "load", stdout=subprocess.PIPE, preexec_fn=lambda: signal.signal(number, signal.SIG_DFL)
    )
    with process.stdout:
        assert b"begun\n" in process.stdout
        process.send_signal(number)
        assert process.wait(60) == 128 + number
    assert not any(is_alive(int(pid)) for pid in dawnline.read("pids"))


@pytest.mark.slow
def test_a_reader_that_goes_away_leaves_nothing_running(shell):
    dawnline = shell("load: {shell: 'echo $$ > pid; while sleep 0.05; do echo more; done'}")
    process = dawnline.start("test", "load", stdout=subprocess.PIPE)
    with process.stdout:
        assert b"more\n" in process.stdout
    assert process.wait(60) == 141
    assert not is_alive(int(dawnline.read("pid")[0]))
