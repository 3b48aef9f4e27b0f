"""Exit code 1 means that the data differs, so a crash must give 3."""

import os
from contextlib import suppress

import psutil
import pytest

from tests.commands import PAST, is_alive, wait_until

NODES = """
    same: {compare: {source: {file: a.csv}, target: {file: a.csv}, row_count: exact}}
    """
# Python runs a module of this name at its start. It stands in for a library that breaks.
BROKEN_LIBRARY = """
import os, signal, sys, time

class Finder:
    def find_spec(self, name, path=None, target=None):
        if name == {module!r}:
            {crash}

sys.meta_path.insert(0, Finder())
"""
CRASHES = [
    ("duckdb", "raise ImportError('the library is damaged')"),
    ("dawnline.core.tasks.compare.sides.csv", "raise RuntimeError('the library is damaged')"),
    ("dawnline.core.tasks.compare.sides.csv", "raise MemoryError"),
    ("duckdb", "os.kill(os.getpid(), signal.SIGKILL)"),
    ("duckdb", "os.kill(os.getpid(), signal.SIGSEGV)"),
    ("duckdb", "os._exit(1)"),
]


def broken_project(shell, module, crash):
    files = {"a.csv": "id\n1\n", "site/sitecustomize.py": BROKEN_LIBRARY.format(module=module, crash=crash)}
    dawnline = shell(NODES, files=files)
    (dawnline.root / "scratch").mkdir()
    return dawnline, {"PYTHONPATH": str(dawnline.root / "site"), "TMPDIR": str(dawnline.root / "scratch")}


@pytest.mark.slow
@pytest.mark.parametrize(("module", "crash"), CRASHES)
def test_the_command_exits_with_3(shell, module, crash):
    dawnline, variables = broken_project(shell, module, crash)
    reply = dawnline.run("compare", "same", "--json", env=os.environ | variables)
    assert (reply.code, bool(reply.json["error"]), "could not compare" in reply.err) == (3, True, True)
    assert not list((dawnline.root / "scratch").iterdir())


@pytest.mark.slow
@pytest.mark.parametrize(("module", "crash"), CRASHES)
def test_a_node_exits_with_3(shell, module, crash):
    dawnline, variables = broken_project(shell, module, crash)
    dawnline.run("run", "--day", PAST, env=os.environ | variables)
    (instance,) = dawnline.json("ls", "--day", PAST)
    assert (instance["state"], instance["exit_code"]) == ("failed", 3)
    assert "could not compare" in dawnline("logs", instance["id"]).out
    assert dawnline("report", instance["id"]).code == 3


@pytest.mark.slow
def test_the_comparison_ends_when_the_command_is_killed(shell):
    query = "select max(hash(range)) from range(10000000000000)"
    sides = "source: {file: a.csv}, target: {file: a.csv}"
    nodes = f"endless: {{compare: {{{sides}, metrics: [{{source_sql: '{query}', target_sql: select 1}}]}}}}"
    dawnline = shell(nodes, files={"a.csv": "id\n1\n"})
    command = dawnline.start("compare", "endless", env=os.environ | {"TMPDIR": str(dawnline.root)})
    (child,) = wait_until(psutil.Process(command.pid).children)
    try:
        command.kill()
        wait_until(lambda: not is_alive(child.pid))
    finally:
        with suppress(psutil.NoSuchProcess):
            child.kill()
