"""State that is locked, read-only or damaged."""

import os
import sqlite3
from contextlib import closing

import pytest

from dawnline.core.common.errors import UnreachableError
from dawnline.core.store import lease
from dawnline.core.workspace import requests
from dawnline.core.workspace.workspace import Workspace
from tests.commands import PAST, Shell, is_alive, wait_until
from tests.faults.mishaps import GATED, HASTY, A, B, ends_well, heed_modes, leave_running, open_gate, says
from tests.projects import write_project


@pytest.fixture
def dawnline(tmp_path):
    with closing(Shell(write_project(tmp_path / "shop", GATED), HASTY, preexec_fn=heed_modes)) as shell:
        yield shell


def locked(dawnline):
    connection = sqlite3.connect(dawnline.root / ".dawnline/state.db", timeout=60, isolation_level=None)
    connection.execute("BEGIN IMMEDIATE")
    return closing(connection)


@pytest.mark.slow
def test_a_locked_database_is_named_and_the_engine_goes_on_once_it_is_free(dawnline, monkeypatch):
    leave_running(dawnline)
    serve = dawnline.serve()
    with locked(dawnline):
        open_gate(dawnline)
        says(serve, "another process keeps it locked")
        refused = dawnline.run("freeze", B, "--yes")
        assert (refused.code, "another process keeps it locked" in refused.err) == (3, True)
        with monkeypatch.context() as later:
            later.setattr(lease, "STALE_SECONDS", 0)
            assert "States may be out of date: the engine (pid" in dawnline("ls", "--day", PAST).err
        assert not (dawnline.root / "child").exists()
    ends_well(dawnline, serve)


def test_a_request_that_can_be_neither_answered_nor_withdrawn_is_said_to_be_stored(dawnline, monkeypatch):
    def fail(*_):
        raise UnreachableError("its disk is full")

    def break_database(state):
        monkeypatch.setattr(state.database, "write", fail)
        fail()

    assert dawnline("ls").code == 0
    monkeypatch.setattr(requests, "host_briefly", break_database)
    assert "an engine may yet act on it" in dawnline("pause", "a", "--yes").err


@pytest.mark.slow
@pytest.mark.parametrize("name", ["state.db", "."])
def test_read_only_state_is_named_and_what_ended_meanwhile_is_kept(dawnline, name):
    wrapper = os.getsid(leave_running(dawnline))
    assert dawnline.states()["a"] == "running"
    path = dawnline.root / ".dawnline" / name
    path.chmod((mode := path.stat().st_mode) & ~0o222)
    open_gate(dawnline, 7)
    wait_until(lambda: not is_alive(wrapper))
    refused = dawnline.run("ls", "--day", PAST)
    assert (refused.code, refused.out, f"{path} is read-only" in refused.err) == (3, "", True)
    path.chmod(mode)
    assert dawnline.run("show", A, "--json").json["exit_code"] == 7


@pytest.mark.slow
def test_an_engine_that_met_a_read_only_database_goes_on_once_it_is_writable(dawnline):
    assert dawnline("ls").code == 0
    (path := dawnline.root / ".dawnline/state.db").chmod(0o400)
    serve = dawnline.start("serve")
    says(serve, "state.db is read-only; trying again")
    path.chmod(0o600)
    says(serve, "engine started")


@pytest.mark.slow
def test_tasks_wait_while_the_folder_for_their_logs_is_read_only(dawnline):
    open_gate(dawnline)
    (folder := dawnline.root / ".dawnline/logs" / PAST).mkdir(parents=True)
    serve = dawnline.serve()
    folder.chmod(0o500)
    run = dawnline.start("run", "--day", PAST)
    says(serve, f"cannot write in {folder}: Permission denied")
    wait_until(lambda: dawnline.states() == {"a": "queued", "b": "waiting"})
    folder.chmod(0o700)
    assert run.wait(60) == 0
    ends_well(dawnline, serve)


def cut_short(path):
    os.truncate(path, path.stat().st_size // 2)


def overwrite(path):
    with path.open("r+b") as file:
        file.seek(4096)
        file.write(b"\xa5" * (path.stat().st_size - 4096))


@pytest.mark.parametrize("damage", [cut_short, overwrite])
def test_a_damaged_database_is_named_and_left_as_it_is(dawnline, damage):
    Workspace.open(dawnline.root).state.close()
    damage(path := dawnline.root / ".dawnline/state.db")
    before = path.read_bytes()
    for command in (["ls"], ["serve"], ["run", "--day", PAST], ["backup", dawnline.root / "copy.db"]):
        refused = dawnline(*command)
        assert (refused.code, "state.db: it is damaged" in refused.err) == (3, True), refused
    assert (path.read_bytes(), (dawnline.root / "started").exists()) == (before, False)


@pytest.mark.slow
def test_damage_that_no_command_has_met_is_not_copied_into_a_backup(dawnline):
    assert dawnline("ls").code == 0
    with closing(sqlite3.connect(path := dawnline.root / ".dawnline/state.db")) as connection:
        [(page,)] = connection.execute("SELECT rootpage FROM sqlite_master WHERE name = 'alert'")
    with path.open("r+b") as file:
        os.pwrite(file.fileno(), bytes(4096), (page - 1) * 4096)
    refused = dawnline("backup", copy := dawnline.root / "copy.db")
    assert (refused.code, "it is damaged" in refused.err, copy.exists()) == (3, True, False)
