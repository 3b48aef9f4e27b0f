"""Kills real engines at random moments in a running graph: `python -m tests.faults.chaos [KILLS [SEED]]`.

The graph has loops and SQL tasks. Meanwhile triggers arrive, and warm processes are killed too.
The seed fixes the graph, the victims and the delays. Where a kill lands is still up to the machine.
"""

import json
import os
import random
import shutil
import sqlite3
import sys
import time
from collections import Counter
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import psutil

from tests.commands import PAST, Shell, wait_until
from tests.faults.callers import HOOKS, TOKEN, Callers
from tests.projects import write_project

SLOTS = 6
_TASKS_PER_KILL, _MOST_TASKS = 25, 1000
_WITNESS = "CHAOS_ROOT"  # in the environment of every process that an engine starts
# A task's name in the journal is its node, then its triggered call and its item if it has them.
_NOTE = 'echo "{0} $DAWNLINE_NODE${{call:+:$call}}${{item:+[$item]}} $DAWNLINE_ATTEMPT" >> journal'
_INSTANT = f"{_NOTE.format('start')}; {_NOTE.format('end')}"
_RUNNING_ATTEMPTS = (
    "SELECT log, item FROM attempt JOIN instance ON key = instance WHERE attempt.state = 'running'"
)
_PYTHON = """import os
for word in ("start", "end"):
    with open("journal", "a") as journal:
        journal.write(f"{word} {os.environ['DAWNLINE_NODE']} {os.environ['DAWNLINE_ATTEMPT']}\\n")
"""
# SQL cannot append to the journal. Its lines go to a table, each with the journal's size at that moment.
_SQL_NOTE = (
    "insert into journal select '{0} ${{env:DAWNLINE_NODE}} ${{env:DAWNLINE_ATTEMPT}}', size"
    " from read_blob('journal');"
)
_SQL = f"{_SQL_NOTE.format('start')} {_SQL_NOTE.format('end')}"
_SETTINGS = f"""
pools: {{default: {SLOTS}}}
connections: {{dw: {{type: duckdb, path: dw.duckdb}}}}
"""


@dataclass(frozen=True)
class Task:
    parents: list[str]
    keys: dict
    exit_codes: list[int]  # one for each attempt that it should get; in a loop, that each item should get
    items: tuple[str, ...] = ()

    def runs(self, name):
        """Return the names under which it writes to the journal."""
        return [f"{name}[{item}]" for item in self.items] or [name]


def random_graph(dice, size):
    """Most tasks are instant, so that the engine is always busy; some outlast it, and some fail."""
    graph, fertile = {}, []
    while (number := sum(len(task.runs(name)) for name, task in graph.items())) < size:
        parents = dice.sample(fertile[-40:], min(len(fertile), dice.randint(0, 3)))
        nap = dice.choices(["", "sleep 0.03; ", "sleep 1; "], [85, 14, 1])[0]
        script = f"{_NOTE.format('start')}; {nap}{_NOTE.format('end')}"
        retried = {"shell": f"{script}; exit $((DAWNLINE_ATTEMPT == 1 ? 9 : 0))", "retries": 1}
        keys, codes = dice.choices(
            [
                ({"shell": script}, [0]),
                ({"python": "task.py"}, [0]),
                ({**retried, "retry_delay": "0s"}, [9, 0]),
                ({"shell": f"{script}; exit 7"}, [7]),
                ({"sql": _sql_keys(_SQL)}, [0]),
                ({"sql": _sql_keys(f"{_SQL} select error('no')"), "retries": 1, "retry_delay": "0s"}, [1, 1]),
            ],
            [78, 2, 5, 4, 10, 1],
        )[0]
        items = ()
        if "shell" in keys and (dice.random() < 0.06 or number == 3):
            # A loop of slow items would take too long, and would keep every slot.
            items = tuple(f"i{each}" for each in range(3 if "sleep 1" in nap else dice.randint(10, 30)))
            keys = {**keys, "for_each": items}
            if dice.random() < 0.6:
                survey = f"{_INSTANT}; printf 'part=%s\\n' {' '.join(items)} >> \"$DAWNLINE_RESULT\""
                graph[f"list{number}"] = Task(parents, {"shell": survey}, [0])
                parents = [f"list{number}"]
                keys["for_each"] = f"${{result:list{number}:part}}"
        graph[f"n{number}"] = Task(parents, keys, codes, items)
        if codes[-1] == 0:
            fertile.append(f"n{number}")
    return graph


def _sql_keys(text):
    return {"connection": "dw", "text": f"--@exclude_output=journal\n{text}"}


def _triggered_tasks(call):
    """Return the tasks of one triggered run, under their names in the journal."""
    first, second = (f"{name}:{call}" for name in HOOKS)
    return {first: Task([], {}, [0]), second: Task([first], {}, [0], ("a", "b"))}


def _hook_nodes():
    first, second = HOOKS
    common = {"schedule": "manual", "params": {"call": "none"}, "priority": 5}
    returns = 'printf "part=%s\\n" a b >> "$DAWNLINE_RESULT"'
    return {
        first: {**common, "shell": f"{_INSTANT}; {returns}", "webhook": {"token": "${env:CHAOS_TOKEN}"}},
        second: {**common, "shell": _INSTANT, "for_each": f"${{result:{first}:part}}"},
    }


class Night:
    """One graph, run to its end by one engine after another."""

    def __init__(self, root, dice, size):
        self._dice, self._graph = dice, random_graph(dice, size)
        nodes = {
            name: {**task.keys, "after": task.parents, "valid_until": "2025-12-31"}
            for name, task in self._graph.items()
        }
        nodes |= _hook_nodes()
        write_project(root, json.dumps(nodes), _SETTINGS, {"task.py": _PYTHON})
        with duckdb.connect(root / "dw.duckdb") as database:
            database.execute("create table journal (line text, position integer)")
        self._root, self._shell, self._journal = root, Shell(root), root / "journal"
        self._journal.touch()
        self._lines = _journal_of(
            {name: task for name, task in self._graph.items() if "sql" not in task.keys}
        ).total()
        self._environment = {**os.environ, _WITNESS: str(root), "CHAOS_TOKEN": TOKEN}
        self._callers = Callers(self._shell, random.Random(dice.random()), self._environment)
        self._start_up = 0.0
        self._outputs = []

    @property
    def is_over(self):
        journal = self._journal.read_bytes()
        return journal.count(b"\n") - journal.count(b":") >= self._lines  # Only triggered tasks have a colon.

    def kill_an_engine(self):
        """Returns the circumstances of its death."""
        dice, is_first = self._dice, not self._start_up  # only `run` asks for a past day
        command = "run" if is_first or dice.random() < 0.25 else "serve"
        early, share = dice.random() < 0.15 and not is_first, dice.random()
        is_patient = dice.random() < 0.25  # This engine lives until its warm process has forked.
        kills_warm = dice.random() < 0.5
        began, before = time.monotonic(), self._starts()
        engine = self._start(command)
        if not is_first and dice.random() < 0.4:
            self._callers.start_command()
        if early:  # imports take the first half; then come the lease, adoption and the first tick
            time.sleep(self._start_up * (0.5 + share / 2))
        else:
            while self._starts() == before and not self.is_over and engine.poll() is None:
                assert time.monotonic() - began < 120, f"nothing starts:\n{engine.output.read_text()}"
                time.sleep(0.002)
            self._start_up = time.monotonic() - began
            if command == "serve":
                self._callers.start_posting(engine)
            time.sleep(share * (0.8 if is_patient else 0.08))
        warm_kills = self._kill_warm_processes(engine) if kills_warm else []
        if warm_kills and is_patient:
            time.sleep(share * 0.1)  # The engine notices, and starts their attempts in another way.
        calls = self._callers.kill_during_calls(engine)
        if engine.wait() != -9:
            assert self.is_over, engine.output.read_text()
            return []
        moment = "while dispatching" if self._starts() > before else "before its first start"
        return ["kills", f"of {command}", moment, *calls, *warm_kills, *self._aftermath()]

    def finish(self):
        """Returns how many attempts and calls it has checked."""
        self._callers.wait()
        last = self._start("run")
        assert last.wait(300) in (0, 1), last.output.read_text()
        calls = self._finish_triggered_runs()
        self._callers.check(calls)
        tasks = dict(self._graph)
        for call in calls:
            tasks |= _triggered_tasks(call)
        self._check_journal(tasks)
        self._check_state(tasks)
        wait_until(lambda: not self._survivors())
        assert not list(self._root.glob(".dawnline/claims/*/*.job"))
        for output in self._outputs:
            assert "Traceback" not in output.read_text(), output.read_text()
        return self._callers.tally + Counter(attempts=_journal_of(tasks).total() // 2)

    def close(self):
        self._shell.close()

    def _start(self, command):
        arguments = ("--day", PAST) if command == "run" else ("--listen", "0")
        engine = self._shell.start(command, *arguments, env=self._environment)
        self._outputs.append(engine.output)
        return engine

    def _kill_warm_processes(self, engine):
        found = set()
        with suppress(psutil.NoSuchProcess):
            for child in psutil.Process(engine.pid).children():
                if "warm.process" in " ".join(child.cmdline()):
                    found.add("with its warm process")
                    if child.children():
                        found.add("with its warm process, while a fork of it ran")
                    child.kill()
        return found

    def _finish_triggered_runs(self):
        """Return the number of each stored run, by its key. `run` may have left such runs unfinished."""
        unfinished = "SELECT 1 FROM instance WHERE given IS NOT NULL AND state != 'succeeded'"
        pending = "SELECT 1 FROM request WHERE state = 'pending'"
        if self._query(f"{unfinished} UNION {pending}"):
            engine = self._start("serve")
            wait_until(lambda: not self._query(f"{unfinished} UNION {pending}"))
            engine.terminate()
            engine.wait()
        return dict(self._query("SELECT key, request FROM triggered_run"))

    def _query(self, sql):
        with closing(sqlite3.connect(f"file:{self._root}/.dawnline/state.db?mode=ro", uri=True)) as state:
            return state.execute(sql).fetchall()

    def _starts(self):
        """Counted by their logs, which the engine itself creates as it starts them."""
        with suppress(FileNotFoundError):
            return len(os.listdir(self._root / ".dawnline/logs" / PAST))
        return 0

    def _aftermath(self):
        """From a copy, so that the next engine meets the files as the kill left them."""
        state, running = self._root / ".dawnline", []
        # A child of the dead engine may be closing the database just now.
        with TemporaryDirectory() as folder, suppress(OSError, sqlite3.Error):
            for file in state.glob("state.db*"):
                shutil.copy(file, folder)
            with closing(sqlite3.connect(f"{folder}/state.db")) as copy:
                running = copy.execute(_RUNNING_ATTEMPTS).fetchall()
        found = set()
        for log, item in running:
            if item:
                found.add("while an item ran or was starting")
            if log is None:  # Only a loop's own attempt has no log.
                found.add("while a loop ran")
                continue
            claim = state / "claims" / Path(log).parent.name / log.split(".")[-2]
            if not (state / log).exists():
                found.add("between a commit and a start")
            elif claim.exists() and b"exit" in claim.read_bytes():
                found.add("with an end not yet recorded")
            else:
                found.add("with a task running")
        return found

    def _journal_lines(self):
        """Return the lines of the file, with those of the SQL tasks in their places."""
        with duckdb.connect(self._root / "dw.duckdb") as database:
            placed = database.execute("select position, line from journal order by rowid").fetchall()
        position = 0
        for line in self._journal.read_text().splitlines(keepends=True):
            placed.append((position, line))
            position += len(line)
        return [line for _, line in sorted(placed, key=lambda each: each[0])]

    def _check_journal(self, tasks):
        """What the tasks themselves wrote, in the order in which they did."""
        lines = [tuple(line.split()) for line in self._journal_lines()]
        wanted = _journal_of(tasks)
        assert not Counter(lines) - wanted, f"run twice: {Counter(lines) - wanted}"
        assert not wanted - Counter(lines), f"never run: {wanted - Counter(lines)}"
        done, running = set(), set()
        for word, name, number in lines:
            task = tasks[name.partition("[")[0]]
            if word == "start":
                awaited = [run for parent in task.parents for run in tasks[parent].runs(parent)]
                assert done.issuperset(awaited), f"{name} started before its parents had ended"
                assert name not in running, f"two attempts of {name} ran at once"
                running.add(name)
                assert len(running) <= SLOTS, f"more than {SLOTS} ran at once: {running}"
            else:
                running.remove(name)
                done |= {name} if int(number) == len(task.exit_codes) else set()

    def _check_state(self, tasks):
        for each in self._shell.json("ls", "--day", PAST):
            task = self._graph[each["node"]]
            codes = task.exit_codes
            state = "failed" if codes[-1] else "succeeded"
            wanted = (state, 1, None) if task.items else (state, len(codes), codes[-1])
            assert (each["state"], each["attempts"], each["exit_code"]) == wanted, each
        assert self._query("PRAGMA integrity_check") == [("ok",)]
        stored = Counter(
            code for (code,) in self._query("SELECT exit_code FROM attempt WHERE log IS NOT NULL")
        )
        assert stored == Counter(
            code for name, task in tasks.items() for _ in task.runs(name) for code in task.exit_codes
        )

    def _survivors(self):
        everyone = psutil.process_iter(["environ"])
        return [each for each in everyone if (each.info["environ"] or {}).get(_WITNESS) == str(self._root)]


def _journal_of(tasks):
    """Return the lines that these tasks must write."""
    return Counter(
        (word, run, str(number + 1))
        for name, task in tasks.items()
        for run in task.runs(name)
        for number in range(len(task.exit_codes))
        for word in ("start", "end")
    )


def kill_engines(folder, kills, seed, tell=lambda tally: None):
    """Night after night, until so many have died. Raises AssertionError at the first lie."""
    dice, tally = random.Random(seed), Counter()
    while (left := kills - tally["kills"]) > 0:
        tally["graphs"] += 1
        size = min(_MOST_TASKS, _TASKS_PER_KILL * (left + 1))
        with closing(Night(folder / f"night{tally['graphs']}", dice, size)) as night:
            while tally["kills"] < kills and not night.is_over:
                tally.update(night.kill_an_engine())
            tally.update(night.finish())
        tell(tally)
    return tally


def main(kills=200, seed=None):
    seed = random.randrange(10**6) if seed is None else seed
    print(f"{kills} kills, seed {seed}", flush=True)
    with TemporaryDirectory(prefix="dawnline-chaos-") as folder:
        try:
            tally = kill_engines(Path(folder), kills, seed, lambda so_far: print(so_far["kills"], flush=True))
        except AssertionError:
            print(f"The evidence is in {shutil.move(folder, f'{folder}-failed')}")
            raise
    for what, number in sorted(tally.items()):
        print(f"{number:7,}  {what}")
    print("Nothing ran twice, early or not at all, no accepted trigger was lost, and nothing is left behind.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
