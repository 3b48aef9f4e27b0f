"""The invariants of `run_if`, `when` and results. They follow the manual, not the engine's code.

A commit makes its starts and skips last, so the rows after it show what each decision had to go by.
"""

import re

from dawnline.core.model.states import FINISHED, PENDING, SkipReason, State
from tests.simulation.commits import is_marked, is_scheduled

_CLEANUPS = ("all_done", "any_failed")
_FAILURES = (State.FAILED, State.KILLED)
_REFERENCE = re.compile(r"\$\{result:(\w+):(\w+)(?::-(\w*))?\}")


class MissingValueError(Exception):
    """A result is missing, or is a list where one value is needed."""


def waits_for(commit, key):
    """Return what keeps an instance from starting, apart from its time, a freeze and its slot."""
    if commit.stored[key].loop or commit.node(key).run_if not in _CLEANUPS:
        return [each for each in commit.parents(key) if commit.state(each) is not State.SUCCEEDED]
    return [
        each
        for each in above(commit, key)
        if commit.state(each) is not State.SUCCEEDED and not _is_failed_or_behind_failure(commit, each)
    ]


def above(commit, key):
    """Return the ancestors in the same cycle, and the others for which one of them still waits."""
    found = set()
    stack = [key]
    while stack:
        child = stack.pop()
        parents = {each for each in commit.same_cycle_parents(child) if each in commit.stored}
        if child == key or commit.state(child) in PENDING:
            parents.update(
                each for each in commit.parents(child) if commit.state(each) is not State.SUCCEEDED
            )
        stack += [each for each in parents - found if each in commit.stored]
        found |= parents
    return found


def _is_failed_or_behind_failure(commit, key):
    if commit.state(key) not in PENDING:
        return commit.state(key) in _FAILURES
    if commit.node(key).run_if in _CLEANUPS:
        return False
    return any(_is_failed_or_behind_failure(commit, each) for each in commit.parents(key))


def _run_if_holds(commit, key):
    rule = commit.node(key).run_if
    if rule in _CLEANUPS:
        return rule == "all_done" or any(commit.state(each) in _FAILURES for each in above(commit, key))
    skips = {}  # for each parent node, why each of its instances was skipped
    for parent in commit.same_cycle_parents(key):
        skips.setdefault(commit.stored[parent].node_number, []).append(commit.stored[parent].dry_run)
    skipped = [reasons for reasons in skips.values() if all(reasons)]
    if rule == "all_ran":
        return not skipped
    if rule == "none_failed":
        return not skips or len(skipped) < len(skips)
    return not any(SkipReason.CONDITION in reasons for reasons in skipped)


class ConditionReferee:
    """Judges each start and each skip. It takes the results from the machine, and not from the store."""

    def __init__(self, machine, triggers, loops, judged):
        self._loops = loops
        self._machine = machine
        self._triggers = triggers
        self._judged = judged
        self._expected = {}  # by log: the values that the process must get
        self._read_by_loop = {}  # for each loop: the results that its attempt has read
        self._failures_above = {}  # for each cleanup that has begun: the instances that had failed above it

    def check(self, commit, latest):
        for key, instance in commit.stored.items():
            if key in commit.begun or commit.has_just_succeeded_without_running(key):
                name = commit.name(key)
                assert not waits_for(commit, key), f"{name} did not wait for what is above it"
                assert not instance.hold, f"{name} is frozen"
                assert instance.due <= latest, f"{name} is not due"
                self._check_decision(commit, instance)
        for log in self._expected.keys() & self._machine.processes.keys():
            expected, got = self._expected.pop(log), self._machine.processes[log].values
            assert got is None or expected.items() <= got.items(), f"{log} got {got}, not {expected}"

    def standing_failures(self, commit, key):
        """Return the failures that a cleanup at or above this instance ran after, and that still stand."""
        instance = commit.stored.get(key)
        if instance is None or instance.state is not State.SUCCEEDED or is_marked(instance):
            return []
        parents = commit.same_cycle_parents(key)
        found = [each for parent in parents for each in self.standing_failures(commit, parent)]
        if commit.node(key).run_if in _CLEANUPS:
            failures = [each for each in self._failures_above.get(key, ()) if each.key in parents]
            found += [each.key for each in failures if commit.stored.get(each.key) == each]
        return found

    def _check_decision(self, commit, instance):
        key = instance.key
        attempt = commit.history[key][-1] if key in commit.begun else None
        outcome = "skipped" if instance.dry_run else "started"
        if attempt and (attempt.reason or "").startswith("could not start"):
            outcome = "failed"
        if not instance.loop:
            self._read_by_loop.pop(key, None)
        try:
            expected = "started" if instance.loop or self._should_run(commit, instance) else "skipped"
            if expected == "started" and attempt:
                self._check_values(commit, instance, attempt)
        except MissingValueError:
            expected = "failed"
        assert outcome == expected, f"{commit.name(key)} was {outcome}, not {expected}: {instance.reason}"
        if outcome != "started":
            self._judged["skips" if outcome == "skipped" else "missing_results"] += 1
        if not instance.loop and commit.node(key).run_if in _CLEANUPS:
            failures = [each for each in above(commit, key) if commit.state(each) in _FAILURES]
            self._failures_above[key] = [commit.stored[each] for each in failures]
            self._judged["cleanups_after_a_failure"] += bool(failures)

    def _should_run(self, commit, instance):
        if not self._triggers.is_named(instance) and not _run_if_holds(commit, instance.key):
            return False
        when = commit.node(instance.key).when
        return when is None or (self._one_value(commit, instance, when.value) in when.texts) != when.negated

    def _check_values(self, commit, instance, attempt):
        node = commit.node(instance.key)
        if node.for_each is None and instance.loop:
            raise MissingValueError  # A deploy has removed the list.
        if node.for_each is not None and not instance.loop:
            listed = [each.item for each in commit.listed(instance.key)]
            expected = listed
            if not (instance.key in self._loops.with_named_items and _keeps_list(commit, instance)):
                values = [value for text in node.for_each for value in self._values(commit, instance, text)]
                expected = [value for value in dict.fromkeys(values) if value]
            for text in node.params.values() if expected else ():
                self._one_value(commit, instance, text)
            assert listed == expected, f"{commit.name(instance.key)} lists {listed}, not {expected}"
            return
        texts = {name: "${who}" if name == "who" else text for name, text in node.params.items()}
        values = {name: self._one_value(commit, instance, text) for name, text in texts.items()}
        self._judged["results_read"] += len(values.keys() - {"who"})
        if instance.loop:
            values["item"] = instance.item
        self._expected[attempt.log] = values

    def _one_value(self, commit, instance, text):
        values = self._values(commit, instance, text)
        if len(values) != 1:
            raise MissingValueError
        return values[0]

    def _values(self, commit, instance, text):
        reader = commit.stored[instance.loop or instance.key]
        if text == "${who}":
            return [self._triggers.params_of(reader).get("who", "nobody")]
        reference = _REFERENCE.fullmatch(text)
        if not reference:
            return [text]
        node, name, default = reference.groups()
        sources = _own_source(commit, reader) if node == "self" else commit.sources(reader.key, node)
        values = [value for source in sources for value in self._returned(commit, source, name)]
        if commit.node(reader.key).for_each is not None:  # All items get what their loop has read first.
            read = self._read_by_loop.setdefault(reader.key, {})
            is_usable = len(values) == 1 or (not values and default is not None)
            values = read.setdefault((node, name), values) if is_usable else read.get((node, name), values)
        if not values and default is None:
            raise MissingValueError
        return values or [default]

    def _returned(self, commit, instance, name):
        if instance.dry_run or instance.state not in FINISHED:
            return []
        if instance.items is not None:
            items = commit.listed(instance.key)
            return [value for item in items for value in self._returned(commit, item, name)]
        attempts = commit.history.get(instance.key, ())
        process = self._machine.processes.get(attempts[-1].log) if attempts else None
        return process.results.get(name, []) if process else []


def _keeps_list(commit, loop):
    """A loop that runs again only for some named items does not read its list again."""
    items = commit.items.get(loop.key, ())
    is_same = all(
        each.key in commit.before and commit.before[each.key].position == each.position for each in items
    )
    return loop.items is not None and is_same


def _own_source(commit, reader):
    """Return the node's latest earlier instance that really succeeded, in a list that may be empty."""
    earlier = [
        each
        for each in commit.stored.values()
        if each.node_number == reader.node_number
        and (is_scheduled(each) or (reader.run and not each.loop))
        and (each.scheduled, each.key) < (reader.scheduled, reader.key)
        and (each.state, each.dry_run) == (State.SUCCEEDED, None)
        and each.attempts
        and commit.history[each.key][-1].state is State.SUCCEEDED
    ]
    return sorted(earlier, key=lambda each: (each.scheduled, each.key))[-1:]
