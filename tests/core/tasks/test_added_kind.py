"""Tests a task kind that another package adds through an entry point."""

import json
import os

import pytest

from tests.commands import PAST
from tests.projects import write_project

PACKAGE = """
import shlex
from dataclasses import dataclass

from dawnline.core.interfaces.keys.section import Section
from dawnline.core.config.reading.task_reader import TaskReader
from dawnline.core.interfaces.task_kind import TaskKind
from dawnline.core.model.task import Task


class GreetSection(Section):
    word: str = "hello"
    names: list[str] = []


@dataclass(frozen=True)
class GreetTask(Task):
    word: str
    names: tuple[str, ...]
    kind: str = "greet"


class GreetReader(TaskReader):
    def read(self):
        if not self.keys.names:
            self.report.add(self.place(), "greet: there is nobody to greet")
        return GreetTask(self.keys.word, tuple(self.keys.names))


class GreetKind(TaskKind):
    description = "Greet some people."
    definition = GreetTask
    reader = "greetings:GreetReader"

    def keys(self):
        return GreetSection

    def script(self, task, job, scratch, environment):
        return f'echo {shlex.join([task.word, *task.names])} "$bizdate" > greeting.txt'


GREET = GreetKind()
"""
WORKFLOW = """
defaults:
  greet: {word: welcome}
nodes:
  hello: {greet: {names: [Ann, Bo]}}
  copy: {after: hello, shell: cp greeting.txt copy.txt}
  join: {after: copy}
"""


@pytest.fixture
def site(tmp_path):
    """Return a folder that holds the package, as pip would install it."""
    folder = tmp_path / "site"
    metadata = folder / "greetings-1.0.dist-info"
    metadata.mkdir(parents=True)
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: greetings\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text("[dawnline.task_kinds]\ngreet = greetings:GREET\n")
    (folder / "greetings.py").write_text(PACKAGE)
    return folder


@pytest.fixture
def dawnline(shell):
    """Return a project that uses the kind. Only its real processes can be given the package."""
    dawnline = shell("unused: {}")
    (dawnline.root / "workflows/main.yaml").write_text(WORKFLOW)
    return dawnline


def run_with(site, dawnline, *arguments):
    path = os.pathsep.join(filter(None, [str(site), os.environ.get("PYTHONPATH")]))
    return dawnline.run(*arguments, env=os.environ | {"PYTHONPATH": path})


@pytest.mark.slow
def test_a_node_of_the_kind_is_validated_deployed_and_run(site, dawnline):
    assert run_with(site, dawnline, "validate").code == 0
    assert run_with(site, dawnline, "deploy", "--yes").code == 0
    done = run_with(site, dawnline, "run", "--day", PAST, "--json").json
    assert {each["node"]: each["state"] for each in done} == dict.fromkeys(
        ["hello", "copy", "join"], "succeeded"
    )
    assert dawnline.read("copy.txt") == ["welcome", "Ann", "Bo", "20250309"]
    assert dawnline.json("show", f"hello@{PAST}")["kind"] == "greet"
    assert dawnline.json("show", f"join@{PAST}")["kind"] == "virtual"


@pytest.mark.slow
def test_its_mistakes_are_reported_with_their_lines(site, dawnline):
    nodes = """\
        a: {greet: {nmes: [Ann]}}
        b: {greet: {word: hi}}
        c: {shell: ls, greet: {names: [Ann]}}
    """
    write_project(dawnline.root, nodes)
    reply = run_with(site, dawnline, "validate")
    assert reply.code == 2
    assert "main.yaml:2: unknown key 'nmes'; did you mean 'names'?" in reply.err
    assert "main.yaml:3: greet: there is nobody to greet" in reply.err
    assert "main.yaml:4: a node does one thing, but this has shell and greet" in reply.err


@pytest.mark.slow
def test_the_schema_describes_its_key(site, dawnline):
    assert run_with(site, dawnline, "schema").code == 0
    schema = json.loads((dawnline.root / ".schemas/dawnline-workflow.json").read_text())
    assert "Greet some people." in json.dumps(schema)


@pytest.mark.slow
def test_a_broken_package_is_reported_where_a_node_uses_it(site, dawnline):
    (site / "greetings.py").write_text("import its_missing_library")
    reply = run_with(site, dawnline, "validate")
    assert reply.code == 2
    assert "main.yaml:5: cannot load the task kind 'greet'" in reply.err
    assert "its_missing_library" in reply.err


@pytest.mark.slow
def test_without_the_package_only_its_own_nodes_fail(site, dawnline):
    write_project(dawnline.root, "hello: {greet: {names: [Ann]}}\nother: {shell: 'true'}")
    assert run_with(site, dawnline, "deploy", "--yes").code == 0
    done = {each["node"]: each for each in dawnline.json("run", "--day", PAST, code=1)}
    assert (done["hello"]["state"], done["other"]["state"]) == ("failed", "succeeded")
    assert "the task kind 'greet' is not installed" in done["hello"]["reason"]

    write_project(dawnline.root, "other: {shell: 'true'}")
    assert dawnline("deploy", "--yes").code == 0
    assert dawnline("rollback", "1", "--yes").code == 0  # This stores the node again, and must lose nothing.
    assert run_with(site, dawnline, "run", "--day", "2025-03-11").code == 0
    assert dawnline.read("greeting.txt") == ["hello", "Ann", "20250310"]
