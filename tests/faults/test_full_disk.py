"""No room for the database, a log, a claim or an exit code."""

import os
import resource
import shutil
import subprocess
from contextlib import ExitStack, closing

import psutil
import pytest

from tests.commands import PAST, Shell, is_alive, wait_until
from tests.core.executors.site import UNTIL_GO, Site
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


def fill_with_no_reserve(disk):
    """Returns the file to delete."""
    shutil.rmtree(disk / "reserve")
    return fill(disk)


def limit_files(pid, size):
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


@pytest.mark.slow
def test_an_engine_that_cannot_commit_starts_nothing_and_then_goes_on_by_itself(dawnline):
    leave_running(dawnline)
    serve = dawnline.serve()
    limit_files(serve.pid, 2000)  # enough for what it says
    open_gate(dawnline)
    says(serve, "cannot use the state database")
    assert not (dawnline.root / "child").exists()
    limit_files(serve.pid, resource.RLIM_INFINITY)
    ends_well(dawnline, serve)


@pytest.mark.slow
def test_the_engine_and_commands_name_a_full_disk_and_nothing_is_lost(dawnline, mount):
    disk = mount(dawnline.root / ".dawnline")
    leave_running(dawnline)
    serve = dawnline.serve()
    filler = fill_with_no_reserve(disk)
    open_gate(dawnline)
    says(serve, "No space left on device; no task starts here")
    assert "its disk is full" in dawnline("ls", "--day", PAST).err
    refused = dawnline("freeze", B, "--yes", "--message", "too large for the reserve " * 100_000)
    assert (refused.code, "its disk is full" in refused.err) == (3, True)
    filler.unlink()
    ends_well(dawnline, serve)


@pytest.mark.slow
def test_with_no_engine_a_command_on_a_full_disk_shows_no_stale_state(dawnline, mount):
    disk = mount(dawnline.root / ".dawnline")
    wrapper = os.getsid(leave_running(dawnline))
    assert dawnline.states()["a"] == "running"
    filler = fill_with_no_reserve(disk)
    open_gate(dawnline, 7)
    wait_until(lambda: not is_alive(wrapper))
    refused = dawnline("ls", "--day", PAST)
    assert (refused.code, refused.out, "its disk is full" in refused.err) == (3, "", True)
    filler.unlink()
    assert dawnline.json("show", A)["exit_code"] == 7


@pytest.mark.slow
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


@pytest.mark.slow
def test_an_exit_code_that_the_claim_cannot_take_still_reaches_a_live_engine(dawnline):
    run = dawnline.start("run", "--day", PAST)
    limit_files(os.getsid(int(dawnline.read("started")[0])), 1)
    open_gate(dawnline, 7)
    assert run.wait(60) == 1
    assert dawnline.json("show", A)["exit_code"] == 7


@pytest.mark.slow
def test_an_exit_code_that_nobody_could_keep_is_lost_and_not_made_up(dawnline):
    wrapper = os.getsid(leave_running(dawnline))
    (claim,) = dawnline.root.glob(".dawnline/claims/*/*")
    limit_files(wrapper, claim.stat().st_size + len("exit 1"))
    open_gate(dawnline, 17)
    wait_until(lambda: not is_alive(wrapper))
    assert dawnline.states() == {"a": "lost", "b": "waiting"}


@pytest.mark.slow
def test_the_console_names_a_full_disk_and_goes_on_by_itself(dawnline, mount, tmp_path):
    disk = mount(dawnline.root / ".dawnline")
    leave_running(dawnline)
    with closing(Terminal([*HASTY, "-C", str(dawnline.root)], tmp_path)) as console:
        console.expect("in this console")
        filler = fill_with_no_reserve(disk)
        open_gate(dawnline)
        console.expect("ENGINE IN TROUBLE")
        filler.unlink()
        wait_until(lambda: console.read() and (dawnline.root / "child").exists())
        ends_well(dawnline)
        assert b"Traceback" not in console.read()


RUNAWAYS = {
    "prints": "yes",
    "fills a file": "cat /dev/zero > .dawnline/own; yes",
    "keeps filling a file": "while :; do cat /dev/zero >> .dawnline/own; sleep 0.01; done",
}


@pytest.fixture
def runaway(tmp_path, mount, webhook):
    """A project on a small disk. Its `a` runs the script once the file `go` exists."""
    with ExitStack() as shells:

        def make(script, timeout="1h"):
            nodes = f"""
            a:
              shell: echo $$ > started; {UNTIL_GO}; {script}
              timeout: {timeout}
              notify: [hook]
              valid_until: 2025-12-31
            b: {{shell: echo hello, valid_until: 2025-12-31}}
            """
            root = write_project(tmp_path / "shop", nodes, f'channels: {{hook: "{webhook.url}"}}')
            mount(root / ".dawnline")
            return shells.enter_context(closing(Shell(root, HASTY)))

        yield make


def has_run_out_of_room(dawnline):
    (log,) = dawnline.root.glob(".dawnline/logs/*/a@*")
    is_full = not os.statvfs(log).f_bavail
    return is_full or b"the disk has too little room" in log.read_bytes()


def assert_another_task_runs(dawnline):
    assert dawnline.run("run", "--node", "b", "--day", PAST).code == 0
    assert dawnline("logs", B).out == "hello\n"


@pytest.mark.slow
@pytest.mark.parametrize("script", RUNAWAYS.values(), ids=RUNAWAYS)
def test_a_task_that_fills_the_disk_times_out_and_the_alert_goes_out(runaway, webhook, script):
    dawnline = runaway(script, timeout="3s")
    open_gate(dawnline)
    serve = dawnline.serve()
    assert dawnline.run("run", "--node", "a", "--day", PAST).code == 1
    assert not is_alive(int(dawnline.read("started")[0]))
    assert "timed out" in dawnline.json("show", A)["reason"]
    assert "timed out" in str(wait_until(lambda: webhook.messages))
    assert_another_task_runs(dawnline)
    assert serve.output.read_text().count("engine started") == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "engine"),
    [*((name, "an engine") for name in RUNAWAYS), ("prints", "no engine"), ("fills a file", "no engine")],
)
def test_a_task_that_fills_the_disk_can_be_killed_and_other_tasks_go_on(runaway, name, engine):
    dawnline = runaway(RUNAWAYS[name])
    run = dawnline.start("run", "--node", "a", "--day", PAST)
    task = int(dawnline.read("started")[0])
    run.kill()
    run.wait()
    if engine == "an engine":
        dawnline.serve()
    else:
        dawnline.run("ls")  # it closes the database, which deletes the journal
    open_gate(dawnline)
    wait_until(lambda: has_run_out_of_room(dawnline))
    if name != "keeps filling a file":
        assert_another_task_runs(dawnline)
    assert is_alive(task)
    killed = dawnline.run("kill", A, "--yes")
    assert killed.code == 0, killed
    assert not is_alive(task)
    assert dawnline.states()["a"] == "killed"
    assert_another_task_runs(dawnline)
    if name == "prints":
        assert "bytes are left out here, because the disk has too little room" in dawnline("logs", A).out


@pytest.mark.slow
def test_a_log_catches_up_when_the_disk_has_room_again(dawnline, mount):
    script = f"echo $$ > started; {UNTIL_GO}; seq 9000; echo 1 > printed; sleep 60"
    write_project(dawnline.root, f"a: {{shell: '{script}'}}")
    disk = mount(dawnline.root / ".dawnline/logs")
    leave_running(dawnline)
    filler = fill(disk)
    open_gate(dawnline)
    dawnline.read("printed")
    filler.unlink()
    wait_until(lambda: dawnline("logs", A).out.endswith("9000\n"))
    lines = dawnline("logs", A).out.splitlines()
    assert [int(line) for line in lines if not line.startswith("dawnline:")] == list(range(1, 9001))


def test_a_task_that_found_the_disk_full_has_not_failed_even_if_there_is_room_a_moment_later(tmp_path, mount):
    with closing(Site(tmp_path)) as site:
        filler = fill(mount(site.folder.path / "claims"))
        earlier = set(psutil.Process().children())
        executor, _, _ = site.start("touch ran")
        started = set(psutil.Process().children()) - earlier
        wait_until(lambda: not all(is_alive(each.pid) for each in started))  # the wrapper has given up
        filler.unlink()
        assert site.outcome(executor).never_began
        assert not (tmp_path / "ran").exists()
