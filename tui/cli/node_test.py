"""Defines the command `test`, which runs one node from the files and records nothing."""

import codecs
import sys
import time
from contextlib import nullcontext
from functools import partial
from json import loads
from typing import TYPE_CHECKING, TextIO

import typer

from dawnline.core.common.plain_text import literal_text, one_line, terminal_safe
from dawnline.core.model.states import State
from dawnline.tui.cli.file_options import GivenItem, GivenResults
from dawnline.tui.cli.files import load_to_run
from dawnline.tui.cli.options import Bizdate, Day, Json, NodeName, chosen_day, root_of
from dawnline.tui.cli.output import in_colour, note, print_json, say
from dawnline.tui.cli.signals import caught_signals

if TYPE_CHECKING:
    from dawnline.core.model.definitions import Project
    from dawnline.core.model.instance import Outcome
    from dawnline.core.model.job import Job

_SHOWN_VALUES = 10


def test(
    context: typer.Context,
    node: NodeName,
    day: Day = None,
    bizdate: Bizdate = None,
    item: GivenItem = None,
    result: GivenResults = None,
    json: Json = False,
) -> None:
    """Run one node from the files: now, alone, and outside the schedule.

    The task really runs, with that day's parameters, but nothing is recorded. It exits 1 unless the task
    succeeds. A node that runs several times a day takes the first of them, or the one in NODE@TIME.

    dawnline test import_orders
    dawnline test import_orders --day yesterday
    dawnline test poll_stock@14:00 --json
    dawnline test export --item eu --result survey:mode=full
    """
    from dawnline.core.common.env_references import for_display
    from dawnline.core.model.instance import Outcome
    from dawnline.core.workspace.file_jobs import job_to_test

    choose_day = partial(chosen_day, day, bizdate)
    project = load_to_run(context, may_start_programs=True)
    job = job_to_test(root_of(context), project, node, choose_day, item, result or ())
    started = time.monotonic()
    # Only a task with a process needs to be stopped on a signal. Checks and virtual nodes have none.
    signal_catcher = caught_signals() if job.node.takes_slot else nullcontext(list[int]())
    with signal_catcher as caught:
        if job.node.task is None:
            reason = "it is a virtual node, so it has nothing to run"
            outcome = Outcome(State.SUCCEEDED, time.time(), reason=reason)
        elif job.node.polling:
            outcome = _probe(job)
        else:
            note(f"Testing {job.instance} from the files.")
            outcome = _run(job, project, sys.stderr if json else sys.stdout, caught)
    seconds = time.monotonic() - started
    passed = outcome.state is State.SUCCEEDED
    results: dict[str, list[str]] = loads(outcome.result or "{}")
    if json:
        print_json(
            {
                "id": job.instance,
                "node": job.node.name,
                "params": {name: for_display(job.values[name]) for name in job.node.params},
                "state": outcome.state.value,
                "exit_code": outcome.exit_code,
                "reason": outcome.reason,
                "duration": round(seconds, 3),
                "results": results,
            }
        )
    elif job.node.task is None:
        say(f"{job.node.name}: {outcome.reason}")
    else:
        _print_results(results)
        verdict = f"{job.instance} {outcome.state.value} in {seconds:.1f}s"
        if outcome.reason:
            verdict += f": {outcome.reason}"
        elif outcome.state is State.FAILED:
            verdict += f": exit code {outcome.exit_code}"
        say(("✓ ", "green") if passed else ("✗ ", "red"), verdict, stream=sys.stderr)
    if not passed:
        raise typer.Exit(128 + caught[0] if caught else 1)


def _print_results(results: dict[str, list[str]]) -> None:
    for name, values in results.items():
        shown = ", ".join(values[:_SHOWN_VALUES]) if values else "(no values)"
        if len(values) > _SHOWN_VALUES:
            shown += f" and {len(values) - _SHOWN_VALUES:,} more"
        say(("Result ", "dim"), one_line(f"{name} = {shown}"), stream=sys.stderr)


def _probe(job: "Job") -> "Outcome":
    from dawnline.core.model.instance import Outcome
    from dawnline.core.workspace.probe_once import probe_once

    poll = probe_once(job, note)
    state = State.SUCCEEDED if poll.finding == "ready" else State.FAILED
    return Outcome(state, time.time(), reason=poll.seen)


def _run(job: "Job", project: "Project", stream: TextIO, caught: list[int]) -> "Outcome":
    """Run the task, and print its output to `stream`. It is killed once `caught` holds a signal."""
    from dawnline.core.workspace.node_test import run_alone

    decoder = codecs.getincrementaldecoder("utf-8")("backslashreplace")
    last_character = "\n"

    def show(chunk: bytes, *, final: bool = False) -> None:
        nonlocal last_character
        if text := terminal_safe(decoder.decode(chunk, final), colour=in_colour(stream)):
            print(text, end="", file=stream, flush=True)
            last_character = text[-1]

    outcome = run_alone(job, project, show, lambda: bool(caught), lambda text: note(literal_text(text)))
    show(b"" if last_character == "\n" else b"\n", final=True)
    return outcome
