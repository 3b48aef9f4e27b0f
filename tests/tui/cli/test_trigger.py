"""The command `trigger`."""

import getpass
import os
import signal

import pytest

from tests.commands import wait_until

NODES = """
    load: {schedule: manual, shell: 'printf %s "$region" > region.txt', params: {region: eu}}
    export: {schedule: manual, after: [load], for_each: [eu, us], shell: 'test "$item" != "$region"'}
    clean_up: {schedule: manual, after: [export], run_if: all_done, shell: echo done >> cleaned.txt}
"""


def test_without_an_engine_the_run_is_stored_and_says_that_it_waits(shell):
    dawnline = shell(NODES)
    reply = dawnline("trigger", "load", "--key", "k", "-m", "late file", "--json")
    assert reply.json == {"run": 2, "instances": ["load@run-2"], "created": True}
    assert "waits for an engine" in reply.err
    assert dawnline.json("trigger", "load", "--key", "k") == reply.json | {"created": False}
    assert [(each["id"], each["state"]) for each in dawnline.json("ls")] == [("load@run-2", "waiting")]
    assert [each["user"] for each in dawnline.json("audit") if each["message"] == "late file"] == [
        getpass.getuser()
    ]


@pytest.mark.slow
def test_wait_runs_the_first_run_of_a_repeated_key_and_nothing_else(shell):
    dawnline = shell(NODES)
    text = "a=b '$(touch hacked)' ${env:HOME} [red]"
    dawnline("trigger", "load", "--param", f"region={text}", "--key", "k")
    other = dawnline.json("trigger", "load")["instances"][0]
    for _ in range(2):
        answer = dawnline.json("trigger", "load", "--key", "k", "--wait")
        assert (answer["run"], answer["created"]) == (2, False)
        assert [(each["state"], each["attempts"]) for each in answer["states"]] == [("succeeded", 1)]
    assert (dawnline.root / "region.txt").read_text() == text
    assert dawnline.json("show", other)["state"] == "waiting"


@pytest.mark.slow
def test_wait_sees_a_failed_loop_through_to_its_cleanup(shell):
    dawnline = shell(NODES)
    answer = dawnline.json("trigger", "load", "--param", "region=us", "--downstream", "--wait", code=1)
    states = {each["node"]: each["state"] for each in answer["states"]}
    assert states == {"load": "succeeded", "export": "failed", "clean_up": "succeeded"}


@pytest.mark.slow
def test_an_interrupted_wait_loses_nothing_and_holds_up_no_other_caller(shell):
    dawnline = shell("""
        a: {schedule: manual, shell: 'echo x >> began; until test -e go; do sleep 0.05; done'}
        b: {schedule: manual, after: [a], shell: 'true'}
    """)
    process = dawnline.start("trigger", "a", "--downstream", "--key", "k", "--wait")
    dawnline.read("began")
    assert dawnline("trigger", "b", "--wait").code == 0
    process.send_signal(signal.SIGINT)
    wait_until(lambda: process.poll() == 130)
    assert "This is run 2" in process.output.read_text()
    (dawnline.root / "go").touch()
    assert dawnline("trigger", "a", "--key", "k", "--wait").code == 0
    assert dawnline.read("began") == ["x"]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["lod"], "did you mean 'load'"),
        (["load", "--param", "region"], "write NAME=VALUE"),
        (["load", "--param", "region=a", "--param", "region=b"], "given twice"),
        (["export", "--param", "region=a"], "declares no `params`"),
    ],
)
def test_bad_usage_starts_nothing(shell, words, cause):
    dawnline = shell(NODES)
    assert cause in dawnline.json("trigger", *words, code=2)["error"]
    assert dawnline.json("ls") == []


@pytest.mark.slow
def test_the_shell_completes_the_parameters_of_the_node(shell):
    dawnline = shell(NODES)
    words = f"dawnline -C {dawnline.root} trigger load --param r"
    asking = {"_DAWNLINE_COMPLETE": "complete_bash", "COMP_WORDS": words, "COMP_CWORD": "6"}
    assert dawnline.run(env=os.environ | asking).out.split() == ["region="]
