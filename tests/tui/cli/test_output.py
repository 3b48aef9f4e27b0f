import io
import json
import sys
from collections import Counter

import pytest
from rich.cells import cell_len
from rich.text import Text

from dawnline.tui.cli.main import execute
from dawnline.tui.cli.output import say, table
from tests.commands import Shell
from tests.tui.promises import promising


class OnTerminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture(autouse=True)
def _colour_terminal(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")


def lines_on_terminal(monkeypatch, root, *arguments):
    monkeypatch.setenv("COLUMNS", "80")
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", terminal := OnTerminal())
        assert execute(["-C", str(root), *arguments]) == 0
    return Text.from_ansi(terminal.getvalue()).plain.splitlines()


@pytest.mark.parametrize("columns", [30, 60, 80, 120, 400])
@pytest.mark.parametrize("headings", [(), ("A", "B", "C", "D")])
def test_a_fitted_table_loses_no_text(monkeypatch, columns, headings):
    monkeypatch.setenv("COLUMNS", str(columns))
    rows = [["订单" * 9, ("[bold]" * 9, "red"), "", "one, two, three " * 12], ["7", "8", "", ""]]
    table(rows, headings, stream=(terminal := OnTerminal()))
    shown = Text.from_ansi(terminal.getvalue()).plain
    assert max(map(cell_len, shown.splitlines())) <= columns
    expected = "订单" * 9 + "[bold]" * 9 + "one,two,three" * 12 + "78"
    assert Counter(each for each in shown if each not in " \nABD") == Counter(expected)


def test_nodes_fit_a_terminal_and_stay_whole_in_a_pipe(shell, monkeypatch):
    parents = [f"export_of_the_source_table_{number}" for number in range(8)]
    nodes = {name: {"shell": "x", "schedule": "daily 01:00"} for name in parents}
    nodes["report"] = {"shell": "x", "schedule": "daily 02:00", "after": parents}
    dawnline = shell(json.dumps(nodes))
    assert ", ".join(parents) in dawnline("nodes").out
    lines = lines_on_terminal(monkeypatch, dawnline.root, "nodes")
    assert max(map(len, lines)) <= 80
    assert ", ".join(parents) in " ".join(" ".join(lines).split())


def test_events_fit_a_terminal_and_tell_of_a_rerun(night, monkeypatch):
    project = promising(night, "blocked")
    dawnline = Shell(project.root)

    def error():
        events = dawnline.json("events", "--day", "2026-03-10")
        return next((each["state"], each["rerun"]) for each in events if each["kind"] == "error")

    assert error() == ("open", None)
    project.operate("rerun", "payments")
    project.review()
    assert error() == ("open", "running")
    assert "; its rerun is running" in dawnline("events").out
    assert max(map(len, dawnline("events", "--all").out.splitlines())) > 80
    assert max(map(len, lines_on_terminal(monkeypatch, project.root, "events", "--all"))) <= 80
    project.finish("payments")
    project.review()
    assert error() == ("resolved", None)


def test_commands_print_the_readable_colours():
    say(("slow", "yellow"), ("failed", "red"), stream=(terminal := OnTerminal()))
    assert terminal.getvalue() == "\x1b[38;5;136mslow\x1b[0m\x1b[31mfailed\x1b[0m\n"
