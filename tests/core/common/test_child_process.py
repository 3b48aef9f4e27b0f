import os
import signal
import threading
from pathlib import Path

import psutil
import pytest

from dawnline.core.common.child_process import ChildEndedError, ChildProcess

CHILD = """
import os, pathlib, signal, threading, time

def echo(parent):
    for message in parent:
        print("noise from a driver", flush=True)
        parent.send((os.getpid(), message))
    pathlib.Path("logged out").touch()

def hang(parent):
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    parent.send(os.getpid())
    time.sleep(600)

def crash(parent):
    threading.Thread(target=time.sleep, args=(600,)).start()
    parent.send("last words")
    raise RuntimeError

def limit_itself(parent):
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    parent.end_after(0.1)
    time.sleep(600)
"""
pytestmark = pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")


@pytest.fixture(params=["spawn", "fork"])
def start(request, tmp_path, monkeypatch):
    (tmp_path / "sample_child.py").write_text(CHILD)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.syspath_prepend(tmp_path)
    return lambda name: ChildProcess(f"sample_child:{name}", cwd=tmp_path, fork=request.param == "fork")


def test_messages_go_both_ways_and_stay_off_the_command_line(start, tmp_path):
    with start("echo") as child:
        for message in ({"password": "hunter2", "root": Path("/a")}, "x" * 3_000_000):
            child.send(message)
            pid, answer = child.receive()
            assert answer == message
        assert "hunter2" not in " ".join(psutil.Process(pid).cmdline())
        assert os.getpgid(pid) == pid
        child.close(grace=None)
    assert (tmp_path / "logged out").exists()


def test_a_silent_child_is_killed(start):
    with start("hang") as child:
        pid = child.receive()
        with pytest.raises(TimeoutError):
            child.receive(0.01)
    assert not psutil.pid_exists(pid)


def test_a_child_that_does_not_read_cannot_block_its_parent(start):
    with start("hang") as child, pytest.raises(TimeoutError):
        child.send("x" * 3_000_000, 0.01)


def test_another_thread_can_kill_it(start):
    with start("hang") as child:
        child.receive()
        threading.Thread(target=child.kill).start()
        with pytest.raises(ChildEndedError) as ended:
            child.receive()
    assert ended.value.exit_code == -signal.SIGKILL


def test_a_crash_is_reported_after_the_last_message(start):
    with start("crash") as child:
        assert child.receive() == "last words"
        with pytest.raises(ChildEndedError, match="code 1"):
            child.receive()
        child.send("too late")


@pytest.mark.slow
def test_a_child_can_limit_its_own_life(start):
    with start("limit_itself") as child, pytest.raises(ChildEndedError) as ended:
        child.receive()
    assert ended.value.exit_code == -signal.SIGALRM
