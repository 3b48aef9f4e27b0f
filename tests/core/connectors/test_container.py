"""Tasks in containers of a real podman."""

import json
import os
import shutil

import pytest

from dawnline.core.connectors.container.folder import AttemptFolder
from dawnline.core.connectors.container.log_copier import LogCopier
from dawnline.core.interfaces.connector import CONNECTORS
from dawnline.core.interfaces.task_host import HostedEnd, HostedTask, HostError
from tests.commands import PAST, wait_until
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
from tests.servers.podman import EMPTY_IMAGE, FULL_IMAGE, PYTHON, PYTHON_MOUNT, SH_IMAGE

SETTINGS = {"engine": "podman", "image": FULL_IMAGE, "directory": "/data", "temp_directory": "temp"}


def make_folders(root):
    (root / "temp").mkdir()
    (root / "data").mkdir()
    (root / "data").chmod(0o777)


@pytest.fixture
def project(shell, podman):
    """Call it with the nodes, which all run in containers, and with changes to the connection."""

    def make(nodes, **changes):
        connection = {"type": "container", "mounts": ["data:/data"], **SETTINGS, **changes}
        nodes = {name: {"runs_on": "box", "valid_until": PAST} | keys for name, keys in nodes.items()}
        user = shell(json.dumps(nodes), f"connections: {json.dumps({'box': connection})}")
        make_folders(user.root)
        return user

    return make


@pytest.fixture
def run_script(podman, tmp_path):
    """Call it to run a script without an engine. It returns the end and the log."""
    make_folders(tmp_path)

    def run(script, *arguments, **changes):
        settings = {"mounts": "data:/data", **SETTINGS, **changes}
        host = CONNECTORS["container"].open_host(settings, tmp_path, os.urandom(8).hex())
        task = HostedTask("job", script, arguments, {"A": "b"}, 10**9)
        output = Output()
        try:
            host.prepare(task)
            end = host.run(task, output)
            host.remove()
        finally:
            assert_nothing_left(podman, tmp_path)
        return end, output.data

    return run


def assert_nothing_left(podman, root):
    assert (podman.containers(), os.listdir(root / "temp")) == ([], [])
    # podman's supervisor writes this file in its working folder when a container runs out of memory.
    assert not (root / "oom").exists()
    assert not os.path.exists("oom")


def start(user, **options):
    return user.start("run", "--day", PAST, **options)


def test_a_task_gets_its_values_as_data_and_returns_its_log_results_and_exit_code(project, podman):
    odd = "a 'b' \"c\" $(id) `d` \\ é\n;*\x10\x11"
    script = """printf '[%s]' "$0" "$1" "$2" "$odd" "$PWD" "${env:NAMED}" "$UNNAMED" "$FROM_IMAGE"
        printf 'a\\0b'; cat; echo oops >/dev/stderr; echo rows=3 >>"$DAWNLINE_RESULT"; exit 125"""
    user = project({"job": {"shell": script, "params": {"odd": odd, "empty": ""}}}, user="1234:1234")
    user.run("run", "--day", PAST, env=os.environ | {"NAMED": "sent", "UNNAMED": "not sent"})
    values = ["job", odd, "", odd, "/data", "sent", "", "kept"]
    (log,) = user.root.glob(".dawnline/logs/*/*.log")
    assert log.read_text() == "".join(f"[{each}]" for each in values) + "a\0boops\n"
    instance = shown(user)
    assert (instance["state"], instance["exit_code"], instance["reason"]) == ("failed", 125, None)
    assert instance["results"] == {"rows": ["3"]}
    assert_nothing_left(podman, user.root)


@pytest.mark.parametrize(
    ("script", "code", "log"),
    [
        ("/any-file", 126, b"job: line 1: /any-file: Permission denied\n"),
        (f"# {'x' * 300_000}\nnothing", 127, b"job: line 2: nothing: command not found\n"),
        (
            # The C library may ignore its own signals, which begin at 32.
            "trap 'echo caught' TERM; kill 0; set -- $(grep SigIgn /proc/self/status); echo ${2: -7}",
            0,
            b"caught\n0000000\n",
        ),
        ("sleep 300 & echo done", 0, b"done\n"),
        ("head -c 3000000 /dev/zero; printf '\\377'", 0, bytes(3_000_000) + b"\xff"),
    ],
    ids=["not executable", "long", "signals", "background", "bytes"],
)
def test_a_script_behaves_as_on_this_machine(run_script, script, code, log):
    assert run_script(script) == (HostedEnd(code), log)


def test_output_beyond_max_log_is_skipped_and_frees_its_room(tmp_path):
    folder = AttemptFolder(tmp_path / "attempt")
    folder.create()
    log = folder.shared / "log"
    log.write_bytes(b"start" + b"x" * 30_000_000 + b"end")
    copier = LogCopier(folder)
    copier.set_limit(1000)
    output = Output()
    copier.finish(output)
    copied, note = output.data.split(b"\ndawnline: ")
    assert (copied[:5], copied[-3:], len(copied)) == (b"start", b"end", 3 * 2**20)
    assert note.startswith(f"{30_000_008 - len(copied):,} more bytes are left out".encode())
    assert log.stat().st_blocks * 512 < 2 * 2**20


def test_an_image_with_only_sh_runs_the_script_and_explains_a_failure(run_script):
    script = 'echo "$1$A"; echo n=1 >>"$DAWNLINE_RESULT"; printf end'
    assert run_script(script, "a", image=SH_IMAGE, options="--read-only") == (
        HostedEnd(0, b"n=1\n"),
        b"ab\nend",
    )
    end, _ = run_script("nothing_like_this", image=SH_IMAGE)
    assert end == HostedEnd(127, b"", "exit code 127; the image has no bash, so the task ran in sh")


def test_a_link_in_place_of_the_results_is_not_followed_on_this_machine(run_script, tmp_path):
    (tmp_path / "private").write_text("a=1")
    end, _ = run_script(f'ln -sf {tmp_path}/private "$DAWNLINE_RESULT"')
    assert b"not a regular file" in end.results


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"image": "localhost/absent:1"}, "podman does not have the image localhost/absent:1"),
        ({"image": EMPTY_IMAGE}, "the image localhost/empty:1 has no /bin/sh"),
        ({"user": "absent"}, "unable to find user absent"),
        ({"directory": "/absent"}, "/absent"),
        ({"options": "--absent"}, "podman: unknown flag: --absent"),
        ({"mounts": "absent:/data"}, "neither in the project's folder nor a volume"),
        ({"mounts": "./absent:/data"}, "absent, because it does not exist"),
        ({"temp_directory": "absent"}, "No such file or directory; see temp_directory"),
    ],
)
def test_a_failed_start_names_its_cause_and_leaves_nothing(run_script, changes, cause):
    with pytest.raises(HostError, match=cause):
        run_script("true", **changes)


def test_a_mount_may_name_a_volume_that_exists(run_script, podman):
    podman("volume", "create", "kept")
    run_script("echo hello >file", mounts="kept:/data")
    end, log = run_script("cat file; rm file 2>/dev/null", mounts="kept:/data:ro")
    assert (end.exit_code, log) == (1, b"hello\n")


def test_running_out_of_memory_is_the_reason_of_the_failure(project, podman):
    script = "echo begun; printf -v text %200000000s x"
    user = project({"job": {"shell": script}}, memory="32m", options="--memory-swap 32m")
    user.run("run", "--day", PAST)
    instance = shown(user)
    assert (instance["state"], instance["exit_code"], log_of(user)) == ("failed", 137, "begun\n")
    assert "ran out of memory (its limit is 32m)" in instance["reason"]
    assert_nothing_left(podman, user.root)


def test_python_runs_its_deployed_text_and_no_secret_is_in_a_command_line_or_a_file(project, podman):
    nodes = {
        "job": {"python": "job.py", "interpreter": PYTHON, "params": {"token": "${env:TOKEN}"}},
        "other": {"python": "job.py", "interpreter": "python3.0"},
    }
    user = project(nodes, mounts=["data:/data", PYTHON_MOUNT])
    (user.root / "job.py").write_text(
        "import os, sys, time\n"
        "print(__file__, sys.argv[1] == os.environ['token'], len(sys.argv[1]))\n"
        "open('began', 'w').write('yes\\n')\n"
        "while not os.path.exists('go'): time.sleep(0.05)\n"
        "1 / 0\n"
    )
    engine = start(user, env=os.environ | {"TOKEN": SECRET})
    user.read("data/began")
    wait_until(lambda: user.states()["other"] == "failed")
    assert processes_naming(SECRET) == []
    assert SECRET not in podman("inspect", *podman.containers())
    assert files_holding(SECRET, podman.folder, user.root) == []
    (user.root / "data/go").touch()
    engine.wait()
    assert log_of(user).startswith(f"/data/job.py True {len(SECRET)}\nTraceback")
    assert "line 5, in <module>\n    1 / 0\n" in log_of(user)
    assert "the interpreter python3.0 was not found" in shown(user, "other")["reason"]


def test_a_task_runs_once_though_the_engine_and_its_watcher_are_killed(project, podman):
    script = f"""echo one; echo ran >>runs; {WAIT_FOR_GO}
        echo two >&2; echo three; echo n=1 >>"$DAWNLINE_RESULT"; exit 7"""
    user = project({"job": {"shell": script}})
    engine = start(user)
    user.read("data/runs")
    wait_until(lambda: log_of(user) == "one\n")
    engine.kill()
    kill_watchers(user)
    (user.root / "data/go").touch()
    podman("wait", *podman.containers())
    user.serve()
    wait_until(lambda: user.states()["job"] == "failed")
    assert (shown(user)["exit_code"], shown(user)["results"]) == (7, {"n": ["1"]})
    assert (log_of(user), user.read("data/runs")) == ("one\ntwo\nthree\n", ["ran"])
    assert_nothing_left(podman, user.root)


def test_a_kill_lets_the_task_clean_up_and_a_timeout_ends_one_that_ignores_it(project, podman):
    seconds = f"300.{os.getpid()}"  # No other test sleeps for this long.
    script = f"trap 'sleep 0.3; echo cleaned; exit' TERM; sleep {seconds} & echo yes >began; wait"
    user = project(
        {
            "job": {"shell": script},
            "deaf": {"shell": f"trap '' TERM; sleep {seconds}", "timeout": "3s"},
        }
    )
    engine = start(user)
    user.read("data/began")
    wait_until(lambda: processes_naming(f"sleep {seconds}"))
    user("kill", id_of(user, "job"), "--yes")
    engine.wait()
    assert processes_naming(f"sleep {seconds}") == []
    assert (shown(user)["state"], log_of(user)) == ("killed", "cleaned\n")
    assert "timed out" in shown(user, "deaf")["reason"]
    assert_nothing_left(podman, user.root)


def test_each_item_of_a_loop_gets_a_container(project, podman):
    user = project({"job": {"shell": 'echo "$item" >"$HOSTNAME"', "for_each": ["a b", "$(c)"]}})
    assert user.run("run", "--day", PAST).code == 0
    assert sorted(each.read_text() for each in user.root.glob("data/*")) == ["$(c)\n", "a b\n"]
    assert_nothing_left(podman, user.root)


def test_a_container_that_someone_else_removes_is_lost(project, podman):
    user = project({"job": {"shell": "echo yes >began; sleep 300", "retries": 1}})
    engine = start(user)
    user.read("data/began")
    podman("rm", "--force", *podman.containers())
    engine.wait()
    assert shown(user)["state"] == "lost"
    assert "its container was stopped" in shown(user)["reason"]
    assert_nothing_left(podman, user.root)


def test_a_paused_container_can_be_killed(project, podman):
    user = project({"job": {"shell": "echo yes >began; sleep 300"}})
    engine = start(user)
    user.read("data/began")
    podman("pause", *podman.containers())
    user("kill", id_of(user, "job"), "--yes")
    engine.wait()
    assert shown(user)["state"] == "killed"
    assert_nothing_left(podman, user.root)


@pytest.mark.parametrize("command", ["create", "start"])
def test_a_start_that_is_on_its_way_does_not_slip_past_a_kill(project, podman, command):
    user = project({"job": {"shell": "echo yes >began"}})
    slow_podman = user.root / "bin/podman"
    slow_podman.parent.mkdir()
    slow_podman.write_text(
        f'#!/bin/sh\nif [ "$1" = {command} ]; then (cd {user.root}; echo yes >held; {WAIT_FOR_GO}); fi\n'
        f'exec {podman.program} "$@"\n'
    )
    slow_podman.chmod(0o755)
    engine = start(user, env=os.environ | {"PATH": f"{slow_podman.parent}:{os.environ['PATH']}"})
    user.read("held")
    user.start("kill", id_of(user, "job"), "--yes")
    (state,) = user.root.glob("temp/*/shared/state")
    wait_until(state.read_text)
    assert user.states()["job"] == "killing"
    (user.root / "go").touch()
    engine.wait()
    assert user.states()["job"] == "killed"
    assert not (user.root / "data/began").exists()
    assert_nothing_left(podman, user.root)


@pytest.mark.parametrize("client", ["podman", "docker"])
def test_a_task_survives_a_dead_engine_and_a_daemon_that_cannot_be_reached(
    project, podman, monkeypatch, client
):
    """Both clients talk to podman's own service."""
    if not shutil.which(client):
        pytest.skip(f"{client} is not installed")
    monkeypatch.setenv("CONTAINER_HOST", f"unix://{podman.socket}")
    script = f'echo once >>began; {WAIT_FOR_GO}; echo done; echo n=1 >>"$DAWNLINE_RESULT"; exit 7'
    nodes = {
        "job": {"shell": script},
        "endless": {"shell": "echo yes >also; sleep 300"},
    }
    user = project(nodes, engine=client, network="none", memory="64m", cpus="0.5", user="1234")
    assert user("connections", "--test").code == 3
    podman.start_service()
    assert f"{client} has the image" in user("connections", "--test").out
    engine = start(user)
    user.read("data/began")
    user.read("data/also")
    podman.stop_service()
    engine.kill()
    engine.wait()
    wait_until(lambda: "box cannot be reached" in user("why", id_of(user, "job")).out)
    user.serve()
    user.start("kill", id_of(user, "endless"), "--yes")
    (user.root / "data/go").touch()
    wait_until(lambda: log_of(user) == "done\n" and shown(user, "endless")["outage"])
    wait_until(lambda: user.states() == {"job": "running", "endless": "killing"})
    (outages,) = user.root.glob(".dawnline/logs/*/job@*.outage")
    assert "null" not in outages.read_text().split()  # The task's output has not ended the outage.
    podman.start_service()
    wait_until(lambda: user.states() == {"job": "failed", "endless": "killed"})
    assert (shown(user)["exit_code"], shown(user)["results"]) == (7, {"n": ["1"]})
    assert (log_of(user), user.read("data/began")) == ("done\n", ["once"])
    assert_nothing_left(podman, user.root)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ("image: '-x'", "the name of an image"),
        ("image: a, engine: dokcer", "docker"),
        ("image: a, memory: lots", "a size, like 512m or 4g"),
        ("image: a, mounts: [data]", "SOURCE:/TARGET"),
        ("image: a, directory: data", "begins with /"),
        ("image: a, options: ['--restart always']", "--restart cannot be used"),
        ("image: a, options: '-e A=${env:A}'", "use the node's env"),
    ],
)
def test_a_bad_key_is_a_mistake(shell, keys, cause):
    reply = shell("job: {shell: 'true'}", f"connections: {{box: {{type: container, {keys}}}}}")("validate")
    assert reply.code != 0
    assert cause in reply.out + reply.err


def test_a_connection_test_finds_a_missing_temp_directory(project):
    (tested,) = project({"job": {"shell": "true"}}, temp_directory="absent").json(
        "connections", "--test", code=3
    )
    assert "absent; set temp_directory" in tested["detail"]


def test_a_missing_container_engine_is_named(shell, tmp_path):
    user = shell("job: {shell: 'true', runs_on: box}", "connections: {box: {type: container, image: a}}")
    reply = user.run("connections", "--test", env=os.environ | {"PATH": str(tmp_path / "empty")})
    assert "the program podman or docker is not installed" in " ".join(reply.out.split())
