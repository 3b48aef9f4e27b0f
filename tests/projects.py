"""Projects on disk, with a real store and engine, a clock that the test moves, and make-believe tasks."""

import json
from contextlib import ExitStack
from datetime import UTC, date, datetime
from textwrap import dedent, indent

from dawnline.core.baselines.monitor.monitor import BaselineMonitor
from dawnline.core.common.clock import ManualClock
from dawnline.core.engine.engine import Engine
from dawnline.core.engine.host import take_lease
from dawnline.core.model.instance import Outcome
from dawnline.core.model.requests import Operation, OperationType
from dawnline.core.model.states import State
from dawnline.core.store import attempts, log_chunks
from dawnline.core.store.lease import Role
from dawnline.core.workspace import requests
from dawnline.core.workspace.deploys import read_deploy
from dawnline.core.workspace.workspace import Workspace
from tests.state_templates import create_state

DAY = date(2026, 3, 10)


def at(text):
    """`03:00` on DAY, or a whole date and time; in UTC unless it has an offset."""
    moment = datetime.fromisoformat(text if "-" in text else f"{DAY}T{text}")
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def write_project(root, nodes, settings="", files=None):
    """`nodes` is the YAML under `nodes:`, or a mapping from workflow names to such texts."""
    workflows = nodes if isinstance(nodes, dict) else {"main": nodes}
    texts = {"dawnline.yaml": f"project: shop\n{dedent(settings)}\n", **(files or {})}
    for name, text in workflows.items():
        texts[f"workflows/{name}.yaml"] = f"nodes:\n{indent(dedent(text), '  ')}\n"
    for file, text in texts.items():
        (root / file).parent.mkdir(parents=True, exist_ok=True)
        (root / file).write_text(text, "utf-8")
    return root


class FakeExecutor:
    """Attempts run until the test ends them, and die as soon as they are stopped."""

    is_killing_processes = False
    trouble = None

    def __init__(self, clock):
        self.clock = clock
        self.running = {}  # id -> (attempt, job)
        self.started = []  # ids, in order
        self.ended, self.hurried, self.served = [], [], set()

    def configure(self, settings):
        pass

    def serves(self, pool):
        return pool in self.served

    def start(self, attempt, job):
        self.started.append(job.instance)
        self.running[job.instance] = attempt, job

    def adopt(self, attempt, job, *, stopping, may_start):
        pass

    def stop(self, key):
        for name, (attempt, _) in list(self.running.items()):
            if attempt.instance == key:
                self.end(name, Outcome(State.KILLED, self.clock.now()))

    def hurry(self, key):
        self.hurried.append(key)

    def end(self, name, outcome):
        self.ended.append((self.running.pop(name)[0].instance, outcome))

    def wait(self, seconds, doorbell):
        ended, self.ended = self.ended, []
        return ended

    def close(self):
        pass


class Night:
    """A deployed project whose engine ticks only when the test says so, or a request waits for it."""

    def __init__(self, root, nodes, settings="", files=None, *, deployed="00:00", database=None):
        self._database = f"\ndatabase: {database}" if database else ""
        self.root = write_project(root, nodes, dedent(settings) + self._database, files)
        create_state(root, database)
        self.clock = ManualClock(at(deployed))
        self.executor = FakeExecutor(self.clock)
        self._resources, self._engine_resources = ExitStack(), ExitStack()
        self.workspace = self._resources.enter_context(Workspace.open(root, clock=self.clock))
        self._resources.callback(self.stop_engine)
        self.engine = None

    def close(self):
        self._resources.close()

    def start_engine(self, role=Role.SERVE, serves=()):
        state = self.workspace.state
        held = take_lease(role, state.folder, state.database)
        engine = Engine(state.folder, state.database, held, self.executor, self.clock, serves)
        self.engine = self._engine_resources.enter_context(engine)
        self.monitor = BaselineMonitor(state, role, held.epoch)
        return self

    def review(self):
        """Do once what the watcher's thread does. Returns the alerts that it wrote, oldest first."""
        before = len(self.workspace.events.alerts())
        self.monitor.review_now()
        return self.workspace.events.alerts()[::-1][before:]

    def stop_engine(self):
        self._engine_resources.close()
        self.engine = None

    def tick(self):
        self.engine.step(0)
        while self.executor.ended or self.engine.has_pending_work:
            self.engine.step(0)

    def go_to(self, time):
        """Time passes with the engine awake: it is no downtime."""
        self.clock.at = at(time) if isinstance(time, str) else time
        if self.engine:
            self.engine.mark_awake()
            self.tick()

    def finish(self, *names, code=0, **results):
        """Each of `results` is a text or a list of texts."""
        lists = {name: [value] if isinstance(value, str) else value for name, value in results.items()}
        result = json.dumps(lists) if results else None
        for name in names:
            state = State.FAILED if code else State.SUCCEEDED
            started_as = name if name in self.running else self[name].id
            self.executor.end(started_as, Outcome(state, self.clock.now(), code, result=result))
        self.tick()

    def finish_all(self):
        while self.running:
            self.finish(*self.running)

    @property
    def running(self):
        return list(self.executor.running)

    def __getitem__(self, name):
        return self.workspace.instances.find(name)

    def states(self, *names):
        return [self[name].state.value for name in names]

    def ask(self, what, message=None):
        state = self.workspace.state
        if self.engine is None:
            return requests.submit_request(state, what, "a test", message)
        with requests.pending_request(state, what, "a test", message) as number:
            self.tick()
        with state.snapshot() as look:
            return requests.answer_to(look, number)

    def operate(self, verb, *names, **options):
        """Returns the ids of those that it changed."""
        operation = Operation(OperationType(verb), tuple(self[name].key for name in names), **options)
        return [view.id for view in self.workspace.instances.get(self.ask(operation).affected)]

    def deploy(self, nodes, settings="", files=None):
        write_project(self.root, nodes, dedent(settings) + self._database, files)
        return self.ask(read_deploy(self.root, self.workspace.overview().version))

    def write_log(self, name, data):
        """As its last attempt would."""
        state = self.workspace.state
        with state.database.write() as connection:
            log = attempts.of_instance(connection, self[name].key)[-1].log
            if state.database.is_shared:
                return log_chunks.append(connection, log, data)
        (state.folder.path / log).parent.mkdir(parents=True, exist_ok=True)
        with (state.folder.path / log).open("ab") as file:
            return file.write(data)

    def why(self, name):
        return [(each.id, each.kind.value) for each in self.workspace.instances.why(self[name].key)]


def midnight_tasks(**nodes):
    """Return the YAML of nodes that are tasks at 00:00, unless their own keys say otherwise."""
    common = "<<: {shell: x, schedule: daily 00:00}"
    return "\n".join(f"{name}: {{{common}, {keys}}}" for name, keys in nodes.items())
