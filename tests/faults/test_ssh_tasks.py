"""Tasks on a real sshd. It runs on this machine, so the tests can see the processes and files "there"."""

import json
import os
import signal
import socket
import subprocess
from contextlib import closing, suppress

import psutil
import pytest

from dawnline.core.connectors.ssh.call import RemoteCall
from dawnline.core.connectors.ssh.client import SshClient
from dawnline.core.interfaces.connector import CONNECTORS
from dawnline.core.interfaces.task_host import HostedTask, HostError, NotStartedError
from tests.commands import PAST, is_alive, wait_until
from tests.hosted_tasks import (
    SECRET,
    WAIT_FOR_GO,
    Output,
    files_holding,
    id_of,
    kill_watchers,
    log_of,
    processes_naming,
    shown,
)
from tests.servers.relay import Relay
from tests.servers.running import HOST, free_port, program
from tests.servers.ssh import ssh_daemon

pytestmark = pytest.mark.slow


@pytest.fixture
def project(shell, ssh_host):
    """Call it with the nodes, which all run on the host, and with changes to the connection."""

    def make(nodes, settings="", **changes):
        connection = {key: value for key, value in (ssh_host.settings | changes).items() if value is not None}
        nodes = {name: {"runs_on": "box", "valid_until": PAST} | keys for name, keys in nodes.items()}
        return shell(json.dumps(nodes), f"connections: {json.dumps({'box': connection})}\n{settings}")

    yield make
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.cwd() == str(ssh_host.directory):
                process.kill()


@pytest.fixture
def relay(ssh_host):
    with Relay(ssh_host.port) as relay:
        yield relay


def run(user, **options):
    return user.run("run", "--day", PAST, **options)


def start(user, node, **options):
    return user.start("run", "--day", PAST, "--node", node, **options)


def words_in(path, count=1):
    return wait_until(lambda: path.exists() and len(words := path.read_text().split()) >= count and words)


def state_file(server):
    return next(each for each in server.task_files() if each.suffix == ".state")


def cut(relay):
    relay.is_down = True
    relay.drop_clients()


def wait_for_outage(user, node):
    return wait_until(lambda: shown(user, node)["outage"])


def test_a_task_gets_its_values_as_data_and_returns_its_log_results_and_exit_code(project, ssh_host):
    odd = "a 'b' \"c\" $(touch hacked) `d` \\ é\n;*"
    script = """printf '[%s]' "$0" "$1" "$2" "$odd" "$PATH" "$state" "$PWD" "${env:NAMED}" "$UNNAMED$LC_PAPER"
        printf 'a\\0b'; cat; echo oops >&2; echo rows=3 >>"$DAWNLINE_RESULT"; exit 255"""
    node = {"shell": script, "params": {"odd": odd, "empty": ""}, "env": {"PATH": "/usr/bin:/only/there"}}
    user = project({"job": node})
    run(user, env=os.environ | {"NAMED": "sent", "UNNAMED": "kept", "LC_PAPER": "C"})
    values = ["job", odd, "", odd, "/usr/bin:/only/there", "mine", ssh_host.directory, "sent", ""]
    (log,) = user.root.glob(".dawnline/logs/*/*.log")
    assert log.read_text() == "".join(f"[{each}]" for each in values) + "a\0boops\n"
    instance = shown(user, "job")
    assert (instance["state"], instance["exit_code"], instance["runs_on"]) == ("failed", 255, "box")
    assert instance["results"] == {"rows": ["3"]}
    assert ssh_host.task_files() == []


def test_tasks_behave_as_on_this_machine(project, ssh_host):
    user = project(
        {
            "strict": {"shell": "false | cat\necho reached", "strict_shell": True},
            "group": {"shell": "trap 'echo caught' TERM; kill 0; grep SigIgn /proc/self/status"},
            "background": {"shell": "sleep 300 & echo $! >pid; echo done"},
            "long": {"shell": f"# {'x' * 300_000}\nnothing_like_this"},
            "folder": {"shell": 'mkdir "$DAWNLINE_RESULT"'},
            "slow": {"shell": "sleep 300", "timeout": "1s"},
            "names": {"shell": 'echo "$0 $_name"', "env": {"_name": "a", "_files": "b", "BASH": "c"}},
            "loop": {"shell": 'echo "$item" >>items', "for_each": ["a b", "$(c)"]},
        }
    )
    run(user)
    assert (shown(user, "strict")["exit_code"], log_of(user, "strict")) == (1, "")
    caught, _, ignored = log_of(user, "group").split()
    assert (caught, ignored[-7:]) == ("caught", "0" * 7)  # The C library may ignore its own signals, from 32.
    assert log_of(user, "background") == "done\n"
    assert is_alive(int(*words_in(ssh_host.directory / "pid")))
    assert log_of(user, "long") == "long: line 2: nothing_like_this: command not found\n"
    assert log_of(user, "names") == "names a\n"
    assert "not a regular file" in shown(user, "folder")["reason"]
    assert "timed out" in shown(user, "slow")["reason"]
    assert sorted((ssh_host.directory / "items").read_text().splitlines()) == ["$(c)", "a b"]
    assert ssh_host.task_files() == []


def test_the_later_output_of_a_background_process_is_not_kept(project, ssh_host):
    user = project({"job": {"shell": f"({WAIT_FOR_GO}; seq 500000; echo ended >late) &", "max_log": "100KB"}})
    assert run(user).code == 0
    (ssh_host.directory / "go").touch()
    words_in(ssh_host.directory / "late")
    assert ssh_host.task_files() == []


def test_python_runs_its_deployed_text_and_no_secret_is_in_a_command_line_or_a_file(project, ssh_host):
    node = {"python": "job.py", "interpreter": "./python", "params": {"token": "${env:TOKEN}"}}
    user = project({"job": node})
    interpreter = ssh_host.directory / "python"
    interpreter.write_text('#!/bin/sh\nprintf "mine "; exec python3 "$@"\n')
    interpreter.chmod(0o755)
    (user.root / "job.py").write_text(
        "import os, sys, time, helper\n"
        "print(sys.argv[0], sys.argv[1] == os.environ['token'], len(sys.argv[1]), helper.NAME)\n"
        "open('began', 'w').write('yes')\n"
        "while not os.path.exists('go'): time.sleep(0.05)\n"
        "1 / 0\n"
    )
    (ssh_host.directory / "helper.py").write_text("NAME = 'there'")
    engine = start(user, "job", env=os.environ | {"TOKEN": SECRET})
    words_in(ssh_host.directory / "began")
    assert processes_naming(SECRET) == []
    assert files_holding(SECRET, ssh_host.directory, user.root) == []
    (ssh_host.directory / "go").touch()
    engine.wait()
    log = log_of(user, "job")
    assert log.startswith(f"mine job.py True {len(SECRET)} there\nTraceback")
    assert "line 5, in <module>\n    1 / 0\n" in log


@pytest.mark.parametrize("watcher_dies", [False, True])
def test_a_task_survives_a_cut_link_and_a_dead_engine(project, ssh_host, relay, watcher_dies):
    script = (
        f'echo once >>runs; seq 1000; {WAIT_FOR_GO}; seq 1001 50000; echo n=7 >"$DAWNLINE_RESULT"; exit 3'
    )
    user = project({"job": {"shell": script}}, port=relay.port)
    engine = start(user, "job")
    words_in(ssh_host.directory / "runs")
    wait_until(lambda: log_of(user, "job").endswith("1000\n"))
    cut(relay)
    engine.kill()
    engine.wait()
    assert wait_for_outage(user, "job")["connection"] == "box"
    if watcher_dies:
        kill_watchers(user)
    (ssh_host.directory / "go").touch()
    wait_until(lambda: "logged" in state_file(ssh_host).read_text())
    user.serve()
    assert shown(user, "job")["state"] == "running"
    assert "but box cannot be reached since" in user("why", id_of(user, "job")).out
    assert "box cannot be reached since" in user("show", id_of(user, "job")).out
    relay.is_down = False
    wait_until(lambda: shown(user, "job")["state"] != "running")
    instance = shown(user, "job")
    assert (instance["state"], instance["exit_code"], instance["results"]) == ("failed", 3, {"n": ["7"]})
    assert instance["outage"] is None
    assert log_of(user, "job").split() == [str(number) for number in range(1, 50001)]
    assert words_in(ssh_host.directory / "runs") == ["once"]
    assert ssh_host.task_files() == []


def test_a_kill_waits_for_the_host_and_leaves_no_process(project, ssh_host, relay, monkeypatch):
    script = """(env -i sleep 300 2>/dev/null & echo $! >>pids)
        env -i setsid sleep 300 2>/dev/null & echo $! >>pids
        (setsid sleep 300 2>/dev/null & echo $! >>pids)
        (env -i setsid sleep 300 & echo $! >>pids)
        (trap '' TERM; exec sleep 300) & echo $! >>pids
        trap 'sleep 0.3 && echo cleaned; exit 0' TERM; echo $$ >>pids; wait"""
    user = project({"job": {"shell": script}}, port=relay.port)
    engine = start(user, "job")
    pids = list(map(int, words_in(ssh_host.directory / "pids", 6)))
    cut(relay)
    wait_for_outage(user, "job")
    monkeypatch.setattr("dawnline.core.workspace.operations.KILL_PATIENCE_SECONDS", 0)
    reply = user("kill", id_of(user, "job"), "--yes")
    assert reply.code == 3
    assert "will be killed when its host answers; box cannot be reached" in " ".join(reply.err.split())
    assert "is being killed, but box cannot be reached" in user("why", id_of(user, "job")).out
    assert all(map(is_alive, pids))
    relay.is_down = False
    engine.wait()
    assert shown(user, "job")["state"] == "killed"
    assert not any(map(is_alive, pids))
    assert log_of(user, "job") == "cleaned\n"
    assert ssh_host.task_files() == []


def test_the_command_test_says_why_it_waits_and_an_interrupt_kills_its_task(project, ssh_host, relay):
    user = project({"job": {"shell": "echo $$ >pid; exec sleep 300"}}, port=relay.port)
    command = user.start("test", "job")
    pid = int(*words_in(ssh_host.directory / "pid"))
    cut(relay)
    wait_until(lambda: "box cannot be reached" in command.output.read_text())
    command.send_signal(signal.SIGINT)
    relay.is_down = False
    assert command.wait(60) == 130
    assert not is_alive(pid)


def test_a_task_that_had_ended_before_its_kill_keeps_its_exit_code(project, ssh_host, relay):
    user = project({"job": {"shell": f"echo yes >began; {WAIT_FOR_GO}"}}, port=relay.port)
    engine = start(user, "job")
    words_in(ssh_host.directory / "began")
    cut(relay)
    (ssh_host.directory / "go").touch()
    wait_until(lambda: "exit 0" in state_file(ssh_host).read_text())
    user.start("kill", id_of(user, "job"), "--yes")
    wait_until(lambda: shown(user, "job")["state"] == "killing")
    relay.is_down = False
    engine.wait()
    assert shown(user, "job")["state"] == "succeeded"


@pytest.mark.parametrize("reason", ["vanished without an exit code", "the host restarted"])
def test_a_task_without_its_wrapper_is_lost(project, ssh_host, reason):
    user = project({"job": {"shell": "echo $$ $PPID >pids; exec sleep 300"}})
    engine = start(user, "job")
    task, wrapper = map(int, words_in(ssh_host.directory / "pids", 2))
    if reason == "the host restarted":
        state = state_file(ssh_host)
        with state.open("a") as file:
            file.write(state.read_text().split("\n")[0].rpartition(" ")[0] + " an-earlier-boot\n")
        engine.wait()
        assert is_alive(task)  # After a restart, these pids would be of other people's processes.
    else:
        os.kill(wrapper, signal.SIGKILL)
        engine.wait()
        assert not is_alive(task)
    instance = shown(user, "job")
    assert instance["state"] == "lost"
    assert reason in instance["reason"]


def test_a_host_that_has_no_trace_of_a_running_task_cannot_confirm_its_kill(project, ssh_host, relay):
    user = project({"job": {"shell": "echo $$ | tee pid; exec sleep 300"}}, port=relay.port)
    engine = start(user, "job")
    pid = int(*words_in(ssh_host.directory / "pid"))
    wait_until(lambda: log_of(user, "job"))
    cut(relay)
    for file in ssh_host.task_files():
        file.unlink()
    user.start("kill", id_of(user, "job"), "--yes")
    wait_until(lambda: shown(user, "job")["state"] == "killing")
    relay.is_down = False
    engine.wait()
    assert shown(user, "job")["state"] == "lost"
    assert not is_alive(pid)


def test_a_kill_during_the_login_needs_no_answer_from_the_host(project):
    with socket.create_server((HOST, 0)) as silent:
        user = project({"job": {"shell": "true"}}, port=silent.getsockname()[1])
        engine = start(user, "job")
        with silent.accept()[0]:
            user.start("kill", id_of(user, "job"), "--yes")
            engine.wait(60)
    assert shown(user, "job")["state"] == "killed"


def test_a_worker_runs_a_task_and_reports_its_outage_to_other_machines(cluster, ssh_host, relay):
    node = {
        "runs_on": "box",
        "shell": f"echo yes | tee began; {WAIT_FOR_GO}; echo ended",
        "valid_until": PAST,
    }
    connections = {"box": ssh_host.settings | {"port": relay.port}}
    site = cluster(json.dumps({"job": node}), f"connections: {json.dumps(connections)}")
    site.worker()
    engine = start(site.desk, "job")
    words_in(ssh_host.directory / "began")
    cut(relay)
    wait_for_outage(site.desk, "job")
    (ssh_host.directory / "go").touch()
    relay.is_down = False
    assert engine.wait(60) == 0
    assert log_of(site.desk, "job") == "yes\nended\n"


def test_a_task_does_not_fill_a_small_disk_with_its_log(project, ssh_host):
    disk = ssh_host.directory / "disk"
    disk.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", disk], check=False).returncode:
        pytest.skip("may not mount a tmpfs here")
    try:
        script = "seq 3000000; head -c 2000000 /dev/zero >disk/own && echo the end"
        user = project({"job": {"shell": script}}, temp_directory=str(disk))
        assert run(user).code == 0
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)
    log = log_of(user, "job")
    assert "left out here, because the disk of the host has too little room" in log
    assert log.endswith("3000000\nthe end\n")


def test_a_start_that_arrives_after_a_kill_is_blocked(ssh_host):
    settings = {key: str(value) for key, value in ssh_host.settings.items()}
    host = CONNECTORS["ssh"].open_host(settings, ssh_host.home, "0123456789abcdef")
    assert "never started" in host.kill(Output()).reason
    host.remove()
    task = HostedTask("job", "touch ran", (), {"a": "b"}, 1000)
    host.prepare(task)
    with pytest.raises(NotStartedError):
        host.run(task, Output())
    assert not (ssh_host.directory / "ran").exists()


def test_a_call_that_is_cut_short_starts_nothing(ssh_host):
    settings = CONNECTORS["ssh"].parse_settings({key: str(value) for key, value in ssh_host.settings.items()})
    variables = {"action": "start", "id": "a", "temp_directory": settings.directory, "max_log": 1000}
    with closing(RemoteCall(SshClient(settings, ssh_host.home), variables)) as call:
        call.send("export a=b")
        call._socket.sendall(b"99\ndawnline_script=true")
        call._socket.shutdown(socket.SHUT_WR)
        with pytest.raises(HostError, match="the link was closed"):
            call.receive(print)
    assert ssh_host.task_files() == []


@pytest.mark.parametrize("ending", ["", "sleep 300 &"])
def test_the_log_on_the_host_keeps_to_its_limit(project, ssh_host, ending):
    script = f'seq 500000; wc -c <"${{DAWNLINE_RESULT%.*}}.log" >size; echo the end; {ending}'
    user = project({"job": {"shell": script, "max_log": "200KB"}})
    assert run(user).code == 0
    log = log_of(user, "job")
    assert int(*words_in(ssh_host.directory / "size")) < len(log) <= 200_000
    assert log.startswith("1\n2\n")
    assert log.endswith("500000\nthe end\n")
    assert log.count("left out here, because the log has reached its size limit") == 1


@pytest.mark.parametrize(
    ("problem", "cause"),
    [
        ("unknown key", "is unknown"),
        ("changed key", "differs from the one in known_hosts"),
        ("login", "the login of etl@127.0.0.1 was refused"),
        ("down", "Connection refused"),
        ("directory", "cannot enter the directory /no/such on the host"),
        ("no key file", "cannot read its key_file"),
    ],
)
def test_a_task_that_cannot_start_fails_clearly(project, ssh_host, home, problem, cause):
    (home / ".ssh/config").write_text("StrictHostKeyChecking no\n")
    (home / "changed").write_text(f"[{HOST}]:* {(ssh_host.home / 'other_key.pub').read_text()}")
    changes = {
        "unknown key": {"known_hosts": None},
        "changed key": {"known_hosts": "~/changed"},
        "login": {"key_file": str(ssh_host.home / "other_key")},
        "down": {"port": free_port()},
        "directory": {"directory": "/no/such"},
        "no key file": {"key_file": "missing"},
    }
    user = project({"job": {"shell": "touch ran", "retries": 1}}, **changes[problem])
    run(user)
    instance = shown(user, "job")
    assert (instance["state"], instance["exit_code"], instance["attempts"]) == ("failed", None, 2)
    assert instance["reason"].startswith("could not start: box: ")
    assert cause in instance["reason"]
    assert not (ssh_host.directory / "ran").exists()
    assert cause in user.json("connections", "--test", code=3)[0]["detail"]


def test_a_jump_host_and_an_agent_work_and_a_kill_spares_the_shared_link(
    project, ssh_host, home, monkeypatch
):
    agent = subprocess.Popen(
        [program("ssh-agent"), "-D", "-a", ssh_host.home / "agent"], stdout=subprocess.PIPE
    )
    with agent, Relay(ssh_host.port) as jump:
        try:
            agent.stdout.readline()
            monkeypatch.setenv("SSH_AUTH_SOCK", str(ssh_host.home / "agent"))
            subprocess.run([program("ssh-add"), "-q", ssh_host.home / "id"], check=True)
            (home / ".ssh/config").write_text(
                f"Host gate\n Port {jump.port}\nHost inner\n Port {ssh_host.port}\n ProxyJump gate\n"
                f"Host *\n HostName {HOST}\n User etl\n StrictHostKeyChecking no\n"
            )
            nodes = {
                "first": {"shell": "echo yes >first; sleep 300"},
                "second": {"shell": f"echo yes >second; {WAIT_FOR_GO}"},
            }
            user = project(nodes, host="inner", port=None, user=None, key_file=None, known_hosts=None)
            assert f"the host key of [{HOST}]:{jump.port} is unknown" in user.run("test", "first").out
            (home / ".ssh/known_hosts").write_text((ssh_host.home / "known_hosts").read_text())
            assert str(ssh_host.directory) in user.json("connections", "--test")[0]["detail"]
            earlier_logins = jump.connection_count
            user.serve()
            for name in nodes:
                start(user, name)
                words_in(ssh_host.directory / name)
            user.start("kill", id_of(user, "first"), "--yes")
            wait_until(lambda: shown(user, "first")["state"] == "killed")
            (ssh_host.directory / "go").touch()
            wait_until(lambda: shown(user, "second")["state"] == "succeeded")
            assert jump.connection_count == earlier_logins + 1
        finally:
            agent.terminate()


@pytest.mark.parametrize(("most_sessions", "tasks", "logins"), [(10, 25, 3), (2, 4, 3)])
def test_more_tasks_than_max_sessions_run_at_once(project, most_sessions, tasks, logins):
    script = f'touch "began$item"; until set -- began*; [ $# = {tasks} ]; do sleep 0.2; done'
    node = {"shell": script, "for_each": list(map(str, range(tasks))), "timeout": "60s"}
    with ssh_daemon(f"MaxSessions={most_sessions}") as server, Relay(server.port) as relay:
        user = project({"job": node}, "pools: {default: 25}", **server.settings | {"port": relay.port})
        assert run(user).code == 0
        assert relay.connection_count == logins
