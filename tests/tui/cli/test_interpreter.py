"""A Python node may name its own interpreter."""

import json
import os
import sys

import pytest

from tests.commands import PAST


def project_with(shell, interpreter, settings="", **keys):
    node = {"python": "job.py", "interpreter": interpreter, "valid_until": PAST, **keys}
    user = shell(json.dumps({"job": node}), settings)
    (user.root / "job.py").write_text("print('ran')")
    return user


@pytest.mark.slow
@pytest.mark.parametrize(
    ("interpreter", "problem"),
    [
        (".venv/bin/python", "does not exist"),
        ("workflows", "is a folder"),
        ("./job.py", "is not executable"),
        ("python3.0", "is not on the PATH"),
    ],
)
def test_a_missing_interpreter_is_a_warning_and_then_a_failure(shell, interpreter, problem):
    user = project_with(shell, interpreter)
    reply = user("validate")
    assert reply.code == 0
    assert f"the task will fail: the interpreter {interpreter} {problem}" in reply.out + reply.err
    user.run("run", "--day", PAST)
    (instance,) = user.json("ls", "--day", PAST)
    assert instance["state"] == "failed"
    assert f"the interpreter {interpreter} {problem}" in instance["reason"]


def test_an_interpreter_on_a_host_is_not_looked_for_here(shell):
    settings = "connections: {box: {type: container, image: a}}"
    reply = project_with(shell, "/only/there", settings, runs_on="box")("validate")
    assert reply.code == 0
    assert "interpreter" not in reply.out + reply.err


@pytest.mark.slow
def test_an_interpreter_may_come_from_the_environment(shell):
    user = project_with(shell, "${env:MY_PYTHON}")
    assert "ran\n" in user.run("test", "job", env=os.environ | {"MY_PYTHON": sys.executable}).out


def test_defaults_give_it_to_python_nodes_and_a_deploy_shows_its_change(shell):
    user = project_with(shell, sys.executable)
    user("deploy", "--yes")
    (workflow,) = user.root.glob("workflows/*")
    workflow.write_text(
        "defaults: {schedule: daily 02:00, interpreter: other/python}\n"
        "nodes: {job: {python: job.py}, plain: {shell: 'true'}, odd: {shell: 'true', interpreter: x}}"
    )
    reply = user("validate")
    assert "'odd' has no `python`" in reply.out + reply.err
    assert "'plain'" not in reply.out + reply.err
    assert "+interpreter: other/python" in user("deploy", "--dry-run").out
