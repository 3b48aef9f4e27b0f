"""Checks under real engines."""

import socket
from datetime import date

import psutil
import pytest

from dawnline.core.common.errors import RefusedError
from dawnline.core.workspace.workspace import Workspace
from tests.commands import PAST, wait_until

ARRIVED = f"arrived@{PAST}"


def nodes(keys, more=""):
    """Nothing is due today, so an engine starts only what a test asks for."""
    return (
        f"arrived: {{check: {{{keys}}}, valid_until: 2025-12-31}}\n"
        f"load: {{shell: echo ran >> runs, after: [arrived], valid_until: 2025-12-31}}\n{more}"
    )


def poll(dawnline, probes=1):
    def look():
        reply = dawnline("show", ARRIVED, "--json")
        found = reply.code == 0 and reply.json["check"]
        return found and found["probes"] >= probes and found

    return wait_until(look)


@pytest.mark.slow
def test_it_polls_with_no_slot_and_no_process_until_the_file_arrives(shell):
    other = "other: {shell: echo ran >> other}"
    dawnline = shell(nodes("path: 'in/${bizdate}/.done', every: 1s", other), "pools: {default: 1}")
    run = dawnline.start("run", "--day", PAST)
    assert poll(dawnline)["waits_for"] == "the file in/20250309/.done"
    wait_until(lambda: dawnline.states()["other"] == "succeeded")
    assert dawnline.states()["arrived"] == "running"
    (only_child,) = psutil.Process(run.pid).children()
    assert "log_writer" in only_child.cmdline()[-1]  # which `other` started
    assert dawnline.json("status", code=1)["pools"]["default"]["used"] == 0
    (cause,) = dawnline.json("why", f"load@{PAST}")["causes"]
    assert (cause["kind"], "not ready: not there" in cause["text"]) == ("check", True)
    (dawnline.root / "in/20250309").mkdir(parents=True)
    (dawnline.root / "in/20250309/.done").touch()
    assert (run.wait(), dawnline.read("runs")) == (0, ["ran"])
    log = dawnline("logs", ARRIVED).out.splitlines()
    assert (log[1][10:], log[-1].endswith("ready: a file of 0 bytes")) == (
        "probe 1  not ready: not there",
        True,
    )


@pytest.mark.slow
def test_a_restart_keeps_the_count_and_the_deadline(shell):
    dawnline = shell(nodes("path: f, every: 1s, for: 1h, max_checks: 1000"))
    run = dawnline.start("run", "--day", PAST)
    poll(dawnline, 2)
    run.kill()
    run.wait()
    before = poll(dawnline)
    assert [cause["kind"] for cause in dawnline.json("why", ARRIVED)["causes"]] == ["engine", "check"]
    dawnline.serve()
    after = poll(dawnline, before["probes"] + 1)
    assert (after["deadline"], dawnline.json("show", ARRIVED)["attempts"]) == (before["deadline"], 1)
    assert dawnline("logs", ARRIVED).out.count("probe 1 ") == 1


@pytest.mark.slow
@pytest.mark.parametrize(("present", "code"), [(True, 0), (False, 1)])
def test_after_its_deadline_it_still_probes_once(shell, present, code):
    dawnline = shell(nodes("path: f, until: '04:00'"), files={"f": ""} if present else {})
    assert (dawnline("run", "--day", PAST).code, poll(dawnline)["probes"]) == (code, 1)


@pytest.mark.slow
def test_a_person_can_probe_it_now_and_kill_it_even_with_no_engine(shell):
    dawnline = shell(nodes("path: f, every: 30m"))
    run = dawnline.start("run", "--day", PAST)
    poll(dawnline)
    with Workspace.open(dawnline.root) as workspace:
        view = workspace.instances.matching(date.fromisoformat(PAST), ["arrived"])[0]
        workspace.operations.probe_now(view)
        wait_until(lambda: "extra probe  not ready" in dawnline("logs", ARRIVED).out)
        run.kill()
        run.wait()
        with pytest.raises(RefusedError, match="no engine"):
            workspace.operations.probe_now(view)
    assert (dawnline("kill", ARRIVED, "--yes").code, dawnline.states()["arrived"]) == (0, "killed")


@pytest.mark.slow
def test_a_server_that_hangs_could_not_tell_and_holds_up_nothing_else(shell):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        port = silent.getsockname()[1]
        dawnline = shell(
            nodes(
                "connection: p, path: f, max_checks: 1, probe_timeout: 1s",
                "local: {check: {path: workflows/}}",
            ),
            f"connections: {{p: {{type: ftp, host: 127.0.0.1, port: {port}, user: u, password: hunter2x}}}}",
        )
        done = {each["node"]: each for each in dawnline.json("run", "--day", PAST, code=1)}
    assert "could not tell" in done["arrived"]["reason"]
    assert (done["local"]["state"], done["local"]["finished"] < done["arrived"]["finished"]) == (
        "succeeded",
        True,
    )
    stored = (path for path in (dawnline.root / ".dawnline").rglob("*") if path.is_file())
    assert not [path for path in stored if b"hunter2x" in path.read_bytes()]
