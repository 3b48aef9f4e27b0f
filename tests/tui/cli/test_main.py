import os
import shlex
import subprocess
import sys

import pytest
import typer

from dawnline.tui.cli.main import build
from tests.commands import DAWNLINE, PAST

ROOT = typer.main.get_command(build())


@pytest.mark.parametrize("name", ROOT.commands)
def test_each_command_has_help_with_examples_that_parse(shell, name):
    reply = shell()(name, "--help")
    examples = [line.strip() for line in reply.out.partition("Examples:\n")[2].splitlines()]
    assert (reply.code, bool(examples)) == (0, True)
    for words in map(shlex.split, examples):
        if words[1:2] == [name] and not hasattr(ROOT.commands[name], "commands"):
            ROOT.commands[name].make_context(name, words[2:])


def imported_by(dawnline, *command):
    arguments = [sys.executable, "-X", "importtime", *DAWNLINE[1:], "-C", dawnline.root, *command]
    lines = subprocess.run(arguments, capture_output=True, text=True, check=True).stderr.splitlines()
    return {line.rpartition("|")[2].strip() for line in lines}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "unwanted"),
    [
        (["--help"], {"textual", "sqlalchemy", "pydantic", "networkx", "duckdb", "sqlglot"}),
        (["validate"], {"textual", "sqlalchemy", "duckdb", "sqlglot"}),
        (["ls"], {"textual", "networkx", "duckdb", "alembic", "yaml", "psutil", "sqlglot", "croniter"}),
    ],
)
def test_a_command_imports_only_what_it_needs(shell, command, unwanted):
    dawnline = shell("a: {shell: x}")
    dawnline("ls")
    assert not imported_by(dawnline, *command) & unwanted


@pytest.mark.slow
@pytest.mark.parametrize("command", [["ls"], ["why", f"a@{PAST}"]])
def test_looking_at_instances_imports_no_engine_forecast_or_connector(shell, command):
    dawnline = shell("a: {shell: 'true'}")
    dawnline("run", "--day", PAST)
    unwanted = ("engine.engine", "baselines", "config.loading", "interfaces.connector")
    assert not imported_by(dawnline, *command) & {f"dawnline.core.{name}" for name in unwanted}


@pytest.mark.slow
def test_the_first_run_imports_only_what_it_needs(shell):
    assert not imported_by(shell("a: {shell: 'true'}"), "run", "--day", PAST) & {
        "alembic",
        "apprise",
        "duckdb",
        "sqlalchemy.dialects.postgresql",
        "sqlglot",
        "textual",
    }


def test_the_collector_is_delayed_only_until_the_start_up_ends():
    program = """
import gc, weakref
from dawnline.core.common.garbage_collection import begin_start_up, end_start_up
class Cycle:
    def __init__(self): self.itself = self
begin_start_up()
end_start_up()
garbage = weakref.ref(Cycle())
kept = [[] for _ in range(110_000)]
assert gc.get_freeze_count() and garbage() is None
"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


@pytest.mark.slow
@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("mark-s", ["mark-success"]),
        ("logs lo", ["load"]),
        ("ls --node ho", ["hourly"]),
        ("ls --state f", ["failed"]),
    ],
)
def test_the_shell_completes_commands_nodes_and_states(shell, typed, offered):
    dawnline = shell("load: {shell: x}\nhourly: {schedule: hourly}")
    dawnline("ls")
    words = f"dawnline -C {dawnline.root} {typed}"
    asking = {"_DAWNLINE_COMPLETE": "complete_bash", "COMP_WORDS": words, "COMP_CWORD": str(words.count(" "))}
    reply = subprocess.run(DAWNLINE, env=os.environ | asking, capture_output=True, text=True)
    assert reply.stdout.split() == offered


@pytest.mark.slow
def test_a_reader_that_stops_early_causes_no_traceback(shell):
    dawnline = shell("a: {shell: seq 500000}")
    dawnline("run", "--day", PAST)
    command = shlex.join([*DAWNLINE, "-C", str(dawnline.root), "logs", f"a@{PAST}"])
    reply = subprocess.run(f"{command} | head -1", shell=True, capture_output=True, text=True)
    assert (reply.stdout, reply.stderr) == ("1\n", "")


def test_the_console_off_a_terminal_is_a_clear_error(shell):
    reply = shell("a: {shell: x}")()
    assert (reply.code, "needs a terminal" in reply.err) == (2, True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("words", "code"), [("ls >&-", 0), ("ls >/dev/full", 3), ("kill a <&-", 2), ("kill a -y -m $'\\xff'", 0)]
)
def test_odd_streams_and_bytes_cause_no_traceback(shell, words, code):
    command = shlex.join([*DAWNLINE, "-C", str(shell("a: {shell: x}").root)])
    reply = subprocess.run(["bash", "-c", f"{command} {words}"], capture_output=True, text=True)
    assert (reply.returncode, "Traceback" in reply.stderr) == (code, False)
