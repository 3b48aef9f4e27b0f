"""Some random days of the real engine and store. The seed decides everything."""

import random
from collections import Counter
from contextlib import ExitStack, suppress
from datetime import timedelta
from unittest.mock import patch

from dawnline.core.common.clock import ManualClock
from dawnline.core.common.time_zones import day_of
from dawnline.core.engine import background_jobs, missed_day_tracker, missed_days, retention
from dawnline.core.engine.engine import Engine
from dawnline.core.engine.host import take_lease
from dawnline.core.model.pauses import PauseScope, PauseTarget
from dawnline.core.model.requests import (
    Backfill,
    BeginPause,
    CancelBackfill,
    EndPause,
    Operation,
    OperationType,
    ResumeBackfill,
    Run,
    Selection,
    Trigger,
)
from dawnline.core.model.states import ACTIVE, OPEN, UNSUCCESSFUL, State
from dawnline.core.store import backfills, edges, instances, lease, pauses, requests
from dawnline.core.store.lease import Role
from dawnline.core.workspace.deploys import read_deploy
from dawnline.core.workspace.workspace import Workspace
from tests.projects import at
from tests.simulation.graphs import Graph
from tests.simulation.invariants import Referee
from tests.simulation.machine import Crash, Fuse, Machine, MortalDatabase
from tests.simulation.promises import PromiseReferee
from tests.state_templates import create_state

STEPS = 80
_LOOP_VERBS = [
    *[OperationType.RERUN] * 6,
    *[OperationType.KILL] * 3,
    *[OperationType.MARK_SUCCESS] * 2,
    OperationType.FREEZE,
    OperationType.UNFREEZE,
]
_PAUSE_TARGETS = [*[("connection", "db")] * 3, ("pool", "few"), ("workflow", "main"), ("all", "")]
_RERUN_OPTIONS = {"downstream": 0.4, "all_items": 0.2, "restart": 0.15}  # how often each is used


def simulate(root, seed):
    """Raises AssertionError if an invariant breaks. Returns how much of each thing it has judged."""
    chance = random.Random(seed)
    has_baseline = seed % 3 == 0  # A baseline makes a seed three times as slow.
    graph = Graph(chance, has_baseline=has_baseline, has_flow=seed % 5 != 3, has_pauses=seed % 7 in (2, 4))
    clock = ManualClock(at("2026-03-06T00:00") + chance.randrange(24) * 3600)
    if seed % 4 == 2:
        graph.settings["retention"] = "7d"
    create_state(graph.write(root))
    with Workspace.open(root, clock=clock) as workspace, ExitStack() as ending:
        ending.enter_context(patch.object(background_jobs, "SLICE", 4 if seed % 2 else background_jobs.SLICE))
        ending.enter_context(patch.object(retention, "HISTORY_LENGTH", 1))
        if seed % 8 == 2:  # Every downtime counts as long, so its days are stored little by little.
            ending.enter_context(patch.object(missed_days, "SHORT_DOWNTIME_INSTANCES", 0))
            ending.enter_context(patch.object(missed_day_tracker, "MOST_LOADED", 4))
        nights = _Nights(chance, graph, workspace, seed)
        ending.callback(nights.stop_engine)
        moves = {nights.pass_time: 6, nights.end_some: 8, nights.operate: 6, nights.ask_to_run: 2}
        moves |= {nights.deploy: 1.5, nights.jump: 0.7, nights.light_fuse: 2, nights.restart: 0.7}
        moves |= {nights.rename: 1.2, nights.rerun_promised: 1}
        if graph.has_flow:
            moves |= {nights.operate_on_loop: 7, nights.trigger: 3, nights.end_some: 20, nights.reboot: 1}
        if graph.has_pauses:
            moves |= {nights.pause_or_resume: 6}
        for move in chance.choices(list(moves), list(moves.values()), k=STEPS):
            move()
            nights.tick()
        nights.drain()
        return nights.tally()


class _Nights:
    def __init__(self, chance, graph, workspace, seed):
        state = workspace.state
        self._chance, self._graph, self._state, self._clock = chance, graph, state, state.clock
        self._fuse, self._engine, self._resources = Fuse(), None, ExitStack()
        self.machine = Machine(self._clock, self._fuse, seed)
        self._referee = Referee(self.machine)
        self._promises = PromiseReferee(workspace, graph.settings["timezone"], self._referee)
        with state.snapshot() as look:
            self._written = look.catalog.project  # what the files say
        self._forgets = "retention" in graph.settings

    def tick(self):
        """Until an engine has come through one."""
        while True:
            with suppress(Crash):
                self._engine = self._engine or self._start_engine()
                return self._engine.tick_now()  # real time decides nothing
            self.stop_engine()
            with self._state.database.write() as connection:
                lease.set_fields(connection, process_identity="a process that is gone")
            self._fuse.blown = False
            self._while_down()

    def stop_engine(self):
        self._engine = None
        with suppress(Crash):
            self._resources.close()

    def drain(self):
        self._fuse.left = None
        with self._state.snapshot() as look:
            in_force = pauses.in_force(look.connection, look.now)
        for pause in in_force:
            self._ask(EndPause(pause.target))
        calm = 0
        while calm < 3:
            calm = 0 if self.machine.alive or (self._engine and self._engine.has_pending_work) else calm + 1
            for process in self.machine.alive:
                self.machine.end(process, None if process.stopped else 0)
            self.tick()
        with self._state.snapshot() as look:
            self._referee.check_end(look)
        self._promises.check(all_days=True)

    def tally(self):
        return self._referee.judged + Counter(
            attempts=len(self.machine.processes),
            renamed_parents=self._referee.renames.judged,
            promises=len(self._promises.finishes),
        )

    def pass_time(self):
        self._clock.at += self._chance.choice([60, 900, 3600, 4 * 3600])
        if self._engine:
            self._engine.mark_awake()

    def jump(self):
        self._clock.at += self._chance.choice([-7200, -60, 3600, 30 * 3600] + [8 * 86400] * 3 * self._forgets)
        self._promises.forget_future()

    def end_some(self):
        for process in self.machine.alive:
            if self._chance.random() < 0.7:
                self.machine.end(
                    process, self._chance.choice([0, 0, 0, 0, 1] + [None] * 20 * process.stopped)
                )

    def light_fuse(self):
        self._fuse.left = self._chance.randrange(6)

    def reboot(self):
        self._fuse.left = None
        self.stop_engine()
        self.machine.reboot()

    def restart(self):
        self._fuse.left = None
        self.stop_engine()
        self._while_down()

    def operate(self):
        chance, verb = (
            self._chance,
            self._chance.choice(
                [*OperationType, OperationType.RERUN, OperationType.RERUN, OperationType.KILL]
            ),
        )
        with self._state.snapshot() as look:
            stored = instances.matching(look.connection, triggered=True)
            if not stored:
                return
            lively = [each for each in stored if each.state in ACTIVE | UNSUCCESSFUL or each.hold]
            instance = chance.choice(chance.choice([stored, lively or stored, lively or stored]))
            parents = [edge.parent for edge in edges.to_parents(look.connection, [instance.key])]
        if verb in (OperationType.PAUSE, OperationType.RESUME):
            self._ask(Operation(verb, node=instance.node_number))
        elif verb is OperationType.UNLINK:
            self._ask(Operation(verb, (instance.key,), parent=chance.choice(parents or [instance.key])))
        else:
            downstream = verb is OperationType.RERUN and chance.random() < 0.5
            through = instance.day + timedelta(1) if downstream and chance.random() < 0.5 else None
            self._ask(Operation(verb, (instance.key,), downstream=downstream, through=through))

    def operate_on_loop(self):
        """Operate on a loop that has begun, on one of its items, or on the parent that gave it its list."""
        chance = self._chance
        with self._state.snapshot() as look:
            stored = instances.matching(look.connection, triggered=True, items=True)
            items = [each for each in stored if each.loop]
            if not items:
                return
            lively = [each for each in items if each.state is not State.SUCCEEDED]
            still_open = [each for each in items if each.state in OPEN]
            item = chance.choice(chance.choice([items, lively, still_open, still_open]) or lively or items)
            parents = [edge.parent for edge in edges.to_parents(look.connection, [item.loop])]
        key = chance.choice([item.key, item.key, item.loop, item.loop, chance.choice(parents or [item.loop])])
        verb = chance.choice(_LOOP_VERBS)
        options = {}
        if verb is OperationType.RERUN:
            options = {name: chance.random() < share for name, share in _RERUN_OPTIONS.items()}
            options["all_items"] &= key != item.key
        self._ask(Operation(verb, (key,), **options))

    def pause_or_resume(self):
        chance = self._chance
        with self._state.snapshot() as look:
            in_force = pauses.in_force(look.connection, look.now)
        if in_force and chance.random() < 0.6:
            self._ask(EndPause(chance.choice(in_force).target))
        else:
            scope, name = chance.choice(_PAUSE_TARGETS)
            until = chance.choice([None, self._clock.at + 60, self._clock.at + 2 * 3600])
            self._ask(BeginPause(PauseTarget(PauseScope(scope), name), until))

    def trigger(self):
        chance = self._chance
        params = chance.choice(
            [{}, {"who": "full"}, {"who": "quick"}, {"who": "${bizdate}"}, {"unknown": "x"}]
        )
        key = chance.choice([None, "one", "one", "two"])
        self._ask(Trigger(chance.choice(list(self._graph.nodes)), params, chance.random() < 0.7, key))

    def ask_to_run(self):
        chance = self._chance
        back = timedelta(chance.randrange(12 if self._forgets else 3))
        day = day_of(self._clock.at, self._graph.settings["timezone"]) - back
        selection = Selection(
            tuple(chance.sample(list(self._graph.nodes), chance.randrange(2))), chance.random() < 0.5
        )
        with self._state.snapshot() as look:
            cancels = [CancelBackfill(each.request) for each in backfills.running(look.connection)]
            unfinished = backfills.running_or_failed(look.connection)
        options = {"keep_going": chance.random() < 0.5, "slots": chance.choice([None, 1, 2])}
        resumes = [ResumeBackfill(each.request, **options) for each in unfinished[-2:]]
        first = day - timedelta(chance.randrange(3))
        backfill = Backfill(first, day, selection, chance.randint(1, 2), **options)
        self._ask(chance.choice([Run(day, selection, chance.random() < 0.5), backfill, *cancels, *resumes]))

    def deploy(self):
        self._graph.edit()
        self._deploy_files()

    def rename(self):
        before = self._written
        old, new = self._graph.rename()
        self._referee.renames.expect(self._deploy_files(), before, old, new)

    def rerun_promised(self):
        """Rerun a node of the baseline, or a parent of one, on a day whose promise has finished."""
        with self._state.snapshot() as look:
            done = instances.matching(look.connection, days=self._promises.finishes, states=[State.SUCCEEDED])
        if done:
            fresh = self._chance.random() < 0.5
            self._ask(
                Operation(
                    OperationType.RERUN, (self._chance.choice(done).key,), downstream=True, fresh_params=fresh
                )
            )

    def _deploy_files(self):
        with self._state.snapshot() as look:
            deploy = read_deploy(self._graph.write(self._state.folder.root), look.catalog.version)
        self._written = deploy.project
        return self._ask(deploy)

    def _ask(self, what):
        if self._graph.has_baseline:
            self._promises.check()
        with self._state.database.write() as connection:
            number = requests.append(connection, what, "", "ops", None, self._clock.at)
        self._referee.asked[number] = what
        return number

    def _while_down(self):
        self._chance.choice([self.end_some, self.end_some, self.jump, self.machine.reboot, lambda: None])()

    def _start_engine(self):
        state = self._state
        held = take_lease(Role.SERVE, state.folder, state.database)
        database = MortalDatabase(state.database, self._fuse, self._check)
        return self._resources.enter_context(Engine(state.folder, database, held, self.machine, self._clock))

    def _check(self):
        with self._state.snapshot() as look:
            self._referee.check(look)
