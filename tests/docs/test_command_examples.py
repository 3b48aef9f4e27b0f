"""Every `dawnline` line in a shell block parses, and runs on the sample project if it can."""

import re
import shlex
import shutil
import time
from contextlib import closing
from datetime import UTC, datetime

import pytest
import typer

from dawnline.core.common.clock import SimulatedClock
from dawnline.core.store.folder import StateFolder
from dawnline.tui.cli.main import build
from tests.commands import Shell
from tests.docs.manual import CHECKOUT, DOCS, PAGES, blocks_of, code_in, rows_under
from tests.docs.reader import assert_shows, steps_of

ROOT = typer.main.get_command(build())
NOW = datetime(2026, 4, 1, 4, tzinfo=UTC)  # just after the month that the examples name
# A line with one of these words is only parsed.
CANNOT_RUN = {
    *("console", "demo", "serve", "worker"),  # it never ends
    *("init", "run"),  # it starts a project of its own, or runs a whole night
    *("import", "move-state", "diff", "--cancel", "--resume", "--test"),  # it needs what the sample lacks
}
HISTORY = """\
node,scheduled,started,finished,state
poll_stock,2026-03-01 02:15,2026-03-01 02:15,2026-03-01 02:16,succeeded
publish_report,2026-03-01,2026-03-01 04:10,2026-03-01 04:30,succeeded
load_payments,2026-03-03,2026-03-03 05:10,2026-03-03 05:11,failed
"""


def commands_in(block):
    """The arguments of each, without the rest of its pipeline or list."""
    for line in block.text.replace("\\\n", " ").splitlines():
        if block.language == "console" and not line.startswith("$ "):
            continue
        for found in re.finditer(
            r"(?:^|[$|&;] )\s*(?:\w+=\S* )*dawnline((?: [^|&;<>]*)?)(?=$|[|&;<>])", line
        ):
            yield shlex.split(found[1], comments=True)


def parse(words):
    """The command that they name; None for the console. Raises as it would on bad usage."""
    command, context, words = ROOT, None, list(words)
    while hasattr(command, "commands"):
        start = 2 * (words[:1] == ["-C"])
        if not words[start:] or words[start].startswith("-"):
            command.make_context(command.name, words, context)
            return None
        context = command.make_context(command.name, words[: start + 1], context)
        command, words = command.commands[words[start]], words[start + 1 :]
    command.make_context(command.name, words, context)
    return command


def options_of(command):
    return {option for parameter in command.params for option in (*parameter.opts, *parameter.secondary_opts)}


def examples(is_wanted):
    return [
        pytest.param(block, words, id=f"{block} {' '.join(words)}")
        for block in blocks_of("sh", "bash", "console", "")
        for words in commands_in(block)
        if is_wanted(block, words)
    ]


FOLLOWED = {commands for page in PAGES for commands, _ in steps_of(page)}  # by their pages' own tests


def can_run(block, words):
    if block.page.name == "dbt-guide.md":  # Its commands are for the reader's own dbt project.
        return False
    return words and block not in FOLLOWED and not {"-C", *CANNOT_RUN} & set(words)


@pytest.fixture(scope="module")
def deployed(tmp_path_factory):
    root = shutil.copytree(CHECKOUT / "sample_data", tmp_path_factory.mktemp("sample") / "shop")
    state = StateFolder(root)
    state.create()
    state.stage_clock(SimulatedClock(NOW.timestamp(), time.time(), 1))
    (root / "history.csv").write_text(HISTORY)
    with closing(Shell(root)) as dawnline:
        dawnline.json("deploy", "--yes")
        dawnline.json("import", "history", root / "history.csv")
    return root


@pytest.mark.parametrize(("block", "words"), examples(lambda *_: True))
def test_it_parses(block, words):
    parse(words)


@pytest.mark.slow
@pytest.mark.parametrize(("block", "words"), examples(can_run))
def test_it_gets_an_answer_from_the_sample_project(deployed, tmp_path, monkeypatch, block, words):
    """An operation stops at its preview. The answer may be no, since the night has not run."""
    monkeypatch.chdir(shutil.copytree(deployed, tmp_path / "shop", ignore=shutil.ignore_patterns("doorbell")))
    with closing(Shell(tmp_path / "shop")) as dawnline:
        reply = dawnline(*words, *{"--dry-run"} & options_of(parse(words)))
    assert reply.code in (0, 1), reply.err
    if block.language == "console":
        shown = re.search(
            rf"^\$ dawnline {re.escape(shlex.join(words))}\n((?:(?!\$ ).*\n)*)", block.text, re.M
        )
        assert_shows(shown[1], reply.out)


def test_the_reference_lists_exactly_the_commands_that_there_are_and_only_their_options():
    every = {}
    for name, command in ROOT.commands.items():
        members = getattr(command, "commands", {"": command})
        every |= {f"{name} {member}".strip(): each for member, each in members.items()}
    listed = set()
    for usage in (usage for row in rows_under(DOCS / "commands.md", "Command") for usage in code_in(row[0])):
        name = re.match(r"[a-z][a-z-]*( [a-z]+)?", usage)[0]
        listed.add(name)
        assert set(re.findall(r"(?<![\w-])--?[a-z][a-z-]*", usage)) <= options_of(every[name]), usage
    assert listed == every.keys()
