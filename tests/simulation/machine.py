"""Make-believe processes that outlive an engine, and an engine that may die at any step."""

import json
import random
from contextlib import contextmanager
from dataclasses import dataclass, field

from dawnline.core.common.env_references import for_display
from dawnline.core.common.errors import UnreachableError
from dawnline.core.model.instance import Outcome
from dawnline.core.model.states import State


class Crash(BaseException):
    pass


class Fuse:
    """Once lit, it burns for so many steps. The engine is dead from then until it is mended."""

    def __init__(self):
        self.left, self.blown = None, False

    def step(self):
        if self.left == 0:
            self.left, self.blown = None, True
            raise Crash
        self.left = self.left and self.left - 1


class MortalDatabase:
    def __init__(self, database, fuse, after_commit):
        self._database, self._fuse, self._after_commit = database, fuse, after_commit

    @contextmanager
    def write(self):
        if self._fuse.blown:
            raise UnreachableError("a dead engine writes nothing")
        with self._database.write() as connection:
            yield connection
            self._fuse.step()
        self._after_commit()
        self._fuse.step()


@dataclass
class Process:
    key: int
    number: int
    stopped: bool = False
    outcome: Outcome | None = None
    values: dict | None = None  # the parameters that it was started with
    results: dict = field(default_factory=dict)


class Machine:
    """The executor. `processes` is the truth, by each attempt's log."""

    is_killing_processes = False
    trouble = None

    def __init__(self, clock, fuse, seed):
        self._chance = random.Random(seed)  # for the results
        self._clock, self._fuse = clock, fuse
        self.processes, self._watched = {}, {}

    @property
    def alive(self):
        return [process for process in self.processes.values() if process.outcome is None]

    def configure(self, settings):
        pass

    def start(self, attempt, job):
        self._fuse.step()
        assert attempt.log not in self.processes, f"{job.instance} started twice"
        assert all(each.key != attempt.instance for each in self.alive), f"{job.instance} runs beside itself"
        values = {name: for_display(value) for name, value in job.values.items()}
        process = Process(attempt.instance, attempt.number, values=values)
        self._watched[attempt.instance] = self.processes[attempt.log] = process

    def adopt(self, attempt, job, *, stopping, may_start):
        if attempt.log not in self.processes and stopping:
            never = Outcome(State.KILLED, self._clock.now())
            self.processes[attempt.log] = Process(attempt.instance, attempt.number, outcome=never)
        elif attempt.log not in self.processes:
            self.start(attempt, job)
        self._watched[attempt.instance] = self.processes[attempt.log]
        if stopping:
            self.stop(attempt.instance)

    def stop(self, key):
        self._fuse.step()
        self._watched[key].stopped = True

    def end(self, process, code):
        """One that was told to stop dies of that, unless it is given a code of its own."""
        state = State.KILLED if code is None else State.FAILED if code else State.SUCCEEDED
        if code is not None:
            process.results = self._draw_results()
        result = json.dumps(process.results) if process.results else None
        process.outcome = Outcome(state, self._clock.now(), code, result=result)

    def _draw_results(self):
        """A list may be empty or repeat a value. The stamp tells one attempt's results from another's."""
        chance = self._chance
        results = {
            "mode": [chance.choice(["full", "quick"])],
            "stamp": [f"${{who}} {chance.randrange(10**9)}"],  # It must not be expanded.
            "part": chance.choices("abcd", k=chance.randrange(5)),
        }
        return {name: values for name, values in results.items() if values and chance.random() < 0.95}

    def reboot(self):
        for process in self.alive:
            process.outcome = Outcome(State.LOST, self._clock.now(), reason="the machine restarted")

    def wait(self, seconds, doorbell):
        ended = [(key, process.outcome) for key, process in self._watched.items() if process.outcome]
        for key, _ in ended:
            del self._watched[key]
        return ended

    def close(self):
        self._watched.clear()
