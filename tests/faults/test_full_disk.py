"""No room for the database, a log, a claim or an exit code."""

import os
import resource
import subprocess
from contextlib import closing

import pytest

from tests.commands import PAST, Shell, is_alive, wait_until
from tests.faults.mishaps import GATED, HASTY, A, B, ends_well, fill, leave_running, open_gate, says
from tests.projects import write_project
from tests.terminal import Terminal


@pytest.fixture
def mount():
    """Makes a folder a small disk of its own."""
    mounted = []

    def make(folder):
        folder.mkdir(parents=True, exist_ok=True)
        command = ["mount", "-t", "tmpfs", "-o", "size=4m,mode=700", "tmpfs", folder]
        if subprocess.run(command, capture_output=True).returncode:
            pytest.skip("may not mount a tmpfs here")
        mounted.append(folder)
        return folder

    yield make
    for folder in reversed(mounted):
        subprocess.run(["umount", "--lazy", folder], check=True)


@pytest.fixture
def dawnline(tmp_path, mount):
    with closing(Shell(write_project(tmp_path / "shop", GATED), HASTY)) as shell:
        yield shell


def limit_files(pid, size):
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


def test_an_engine_that_cannot_commit_starts_nothing_and_then_goes_on_by_itself(dawnline):
    leave_running(dawnline)
    serve = dawnline.serve()
    limit_files(serve.pid, 2000)  # enough for what it says
    open_gate(dawnline)
    says(serve, "cannot use the state database")
    assert not (dawnline.root / "child").exists()
    limit_files(serve.pid, resource.RLIM_INFINITY)
    ends_well(dawnline, serve)


def test_the_engine_and_commands_name_a_full_disk_and_nothing_is_lost(dawnline, mount):
    disk = mount(dawnline.root / ".dawnline")
    leave_running(dawnline)
    serve = dawnline.serve()
    filler = fill(disk)
    open_gate(dawnline)
    says(serve, "state.db: its disk is full; trying again")
    assert "its disk is full" in dawnline("ls", "--day", PAST).err
    refused = dawnline("freeze", B, "--yes")
    assert (refused.code, "its disk is full" in refused.err) == (3, True)
    filler.unlink()
    ends_well(dawnline, serve)


def test_with_no_engine_a_command_on_a_full_disk_shows_no_stale_state(dawnline, mount):
    disk = mount(dawnline.root / ".dawnline")
    wrapper = os.getsid(leave_running(dawnline))
    assert dawnline.states()["a"] == "running"
    filler = fill(disk)
    open_gate(dawnline, 7)
    wait_until(lambda: not is_alive(wrapper))
    refused = dawnline("ls", "--day", PAST)
    assert (refused.code, refused.out, "its disk is full" in refused.err) == (3, "", True)
    filler.unlink()
    assert dawnline.json("show", A)["exit_code"] == 7


@pytest.mark.parametrize("folder", ["claims", "logs"])
def test_a_task_whose_files_have_no_room_waits_for_it_and_does_not_fail(dawnline, mount, folder):
    disk = mount(dawnline.root / ".dawnline" / folder)
    run = dawnline.start("run", "--day", PAST)
    dawnline.read("started")
    if folder == "logs":  # an empty file takes no room, so there must be none for files
        used = os.statvfs(disk).f_files - os.statvfs(disk).f_ffree
        subprocess.run(["mount", "-o", f"remount,nr_inodes={used + 1}", disk], check=True)
        (filler := disk / "filler").touch()
    else:
        filler = fill(disk)
    open_gate(dawnline)
    says(run, "No space left on device; no task starts here")
    wait_until(lambda: dawnline.states() == {"a": "succeeded", "b": "queued"})
    assert "it never began: cannot write in" in dawnline("show", B).out
    subprocess.run(["mount", "-o", "remount,nr_inodes=100", disk], check=True)
    filler.unlink()
    assert run.wait(60) == 0
    ends_well(dawnline, run)


def test_an_exit_code_that_the_claim_cannot_take_still_reaches_a_live_engine(dawnline):
    run = dawnline.start("run", "--day", PAST)
    limit_files(os.getsid(int(dawnline.read("started")[0])), 1)
    open_gate(dawnline, 7)
    assert run.wait(60) == 1
    assert dawnline.json("show", A)["exit_code"] == 7


def test_an_exit_code_that_nobody_could_keep_is_lost_and_not_made_up(dawnline):
    wrapper = os.getsid(leave_running(dawnline))
    (claim,) = dawnline.root.glob(".dawnline/claims/*/*")
    limit_files(wrapper, claim.stat().st_size + len("exit 1"))
    open_gate(dawnline, 17)
    wait_until(lambda: not is_alive(wrapper))
    assert dawnline.states() == {"a": "lost", "b": "waiting"}


def test_the_console_names_a_full_disk_and_goes_on_by_itself(dawnline, mount, tmp_path):
    disk = mount(dawnline.root / ".dawnline")
    leave_running(dawnline)
    with closing(Terminal([*HASTY, "-C", str(dawnline.root)], tmp_path)) as console:
        console.expect("in this console")
        filler = fill(disk)
        open_gate(dawnline)
        console.expect("ENGINE IN TROUBLE")
        filler.unlink()
        wait_until(lambda: console.read() and (dawnline.root / "child").exists())
        ends_well(dawnline)
        assert b"Traceback" not in console.read()
