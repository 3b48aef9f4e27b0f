"""Divides the difference between the finishes of two nights among the instances that made it.

The comparison starts at the last instance and goes up. At each instance, it compares how the two nights spent
their time. Then it asks why the instance was ready later on one night, and follows the parent that finished
last on that night. So the two nights may have different key paths.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from enum import StrEnum
from typing import NamedTuple

from dawnline.core.model.instance_keys import node_number_of, split_key

_NEGLIGIBLE_SECONDS = 0.001


class CauseKind(StrEnum):
    """Says why a night differs from a usual one. Each kind but FASTER is also a way to spend time."""

    SLOW = "slow"  # running the attempt that succeeded
    FAILED = "failed"  # running attempts that failed, and waiting for their retries
    PERSON = "person"
    SLOT = "slot"  # waiting for a slot, a database file or room under max_parallel
    CHECK = "check"
    SCHEDULE = "schedule"
    PAUSED = "paused"  # or frozen
    ENGINE = "engine"
    FASTER = "faster"


# A slot becomes free, and a check's data arrives, at a time of its own. So an instance that is ready later
# only waits less for it.
_SHRINKING_WAITS = (CauseKind.SLOT, CauseKind.CHECK)
_EARLIER_WAITS = (CauseKind.ENGINE, CauseKind.PAUSED, CauseKind.PERSON, CauseKind.SCHEDULE)

Shares = dict[tuple[int, CauseKind], float]  # seconds of delay, by instance key and kind


class Success(NamedTuple):
    """Names one time at which an instance succeeded. An instance that was rerun has several."""

    key: int
    at: float


class TimeSpent(NamedTuple):
    """Says what an instance did from when it was ready until it succeeded."""

    key: int
    ready: float  # when it was due, and its parents had succeeded
    seconds: Mapping[CauseKind, float]
    parents: Sequence[Success]
    last_parent: Success | None  # the parent that made it ready; None if it waited for its scheduled time


TimeSpentSource = Callable[[Collection[Success]], Mapping[Success, TimeSpent]]


class _Step(NamedTuple):
    """Holds one instance's own shares. With those of its ancestors, they must add up to `delay`."""

    key: int
    delay: float
    shares: Shares


class NightComparison:
    """Compares tonight with an earlier night. Adding `shift` to that night's times moves them to tonight."""

    def __init__(self, tonight: Success, earlier: Success, shift: float) -> None:
        self.compared: dict[int, tuple[TimeSpent, TimeSpent | None]] = {}  # by the key of tonight's instance
        self.wanted: list[Success] = []  # what `advance` needs next, with tonight's first; empty at the end
        self._shift = shift
        self._steps: list[_Step] = []
        self._tonight = TimeSpent(tonight.key, tonight.at, {}, [tonight], tonight)
        self._earlier = TimeSpent(earlier.key, earlier.at, {}, [earlier], earlier)
        self._delay = 0.0
        self._choose_parents(self._ready_delay())

    def advance(self, spent: Mapping[Success, TimeSpent]) -> None:
        """Compare the wanted instances, and choose the next ones."""
        tonight = self._tonight = spent[self.wanted[0]]
        differences = defaultdict(float, tonight.seconds)
        if len(self.wanted) == 1:  # The earlier night did not wait for this instance.
            self.compared[tonight.key] = tonight, None
            ready_delay = max(0, self._ready_delay())
        else:
            earlier = self._earlier = spent[self.wanted[1]]
            self.compared[tonight.key] = tonight, earlier
            for kind, seconds in earlier.seconds.items():
                differences[kind] -= seconds
            differences[CauseKind.SCHEDULE] = self._ready_delay()
            _offset_waits(differences)
            ready_delay = differences.pop(CauseKind.SCHEDULE)
        shares = {(tonight.key, kind): seconds for kind, seconds in differences.items() if seconds}
        self._steps.append(_Step(tonight.key, self._delay, shares))
        self._choose_parents(ready_delay)

    def shares(self) -> Shares:
        """Return the shares, which add up to the difference between the two finishes."""
        shares: Shares = {}
        for step in reversed(self._steps):
            for name, seconds in step.shares.items():
                shares[name] = shares.get(name, 0) + seconds
            limit_shares(shares, step.delay, step.key)
        return shares

    def _ready_delay(self) -> float:
        return self._tonight.ready - self._earlier.ready - self._shift

    def _choose_parents(self, delay: float) -> None:
        """Choose the parents that explain why tonight's instance was ready this much later, or earlier."""
        self._delay = delay
        self.wanted = []
        if abs(delay) < _NEGLIGIBLE_SECONDS:
            return
        if delay > 0 and (parent := self._tonight.last_parent):
            same = _same_instance(parent, self._earlier.parents, -self._shift)
            self.wanted = [parent, same] if same else [parent]
        elif delay < 0 and (parent := self._earlier.last_parent):
            same = _same_instance(parent, self._tonight.parents, self._shift)
            self.wanted = [same, parent] if same else []
        if not self.wanted:
            key = self._tonight.key
            self._steps.append(_Step(key, delay, {(key, CauseKind.SCHEDULE): delay}))


def run_comparisons(comparisons: Collection[NightComparison], read: TimeSpentSource) -> None:
    """Advance all the comparisons together, so that each step needs only one read."""
    while comparisons := [each for each in comparisons if each.wanted]:
        spent = read({success for each in comparisons for success in each.wanted})
        for comparison in comparisons:
            comparison.advance(spent)


def limit_shares(shares: Shares, delay: float, key: int) -> None:
    """Change the shares so that they add up to `delay`.

    For example, a parent is 60 minutes slow, but its child usually waits 40 minutes longer for another
    parent. The child is then only 20 minutes late, and so the parent's share becomes 20 minutes. If the
    shares are too small, the instance `key` had another start time, and it gets the rest.
    """
    excess = sum(shares.values()) - delay
    if abs(excess) < _NEGLIGIBLE_SECONDS:
        return
    reducible = {name: seconds for name, seconds in shares.items() if seconds * excess > 0}
    total = sum(reducible.values())
    if excess * delay < 0 or abs(total) < abs(excess) - _NEGLIGIBLE_SECONDS or not total:
        shares[key, CauseKind.SCHEDULE] = shares.get((key, CauseKind.SCHEDULE), 0) - excess
        return
    for name, seconds in reducible.items():
        shares[name] = seconds * (1 - excess / total)


def _offset_waits(differences: dict[CauseKind, float]) -> None:
    """Offset a shorter wait for a slot or a check against a longer wait before it, or the reverse."""
    for shrinking in _SHRINKING_WAITS:
        for earlier in _EARLIER_WAITS:
            if differences[shrinking] * differences[earlier] < 0:
                smaller, larger = sorted((shrinking, earlier), key=lambda kind: abs(differences[kind]))
                differences[larger] += differences[smaller]
                differences[smaller] = 0


def _same_instance(wanted: Success, others: Sequence[Success], shift: float) -> Success | None:
    """Return the other night's instance of the same node. Of several cycles, return the nearest in time."""
    number, scheduled = split_key(wanted.key)
    of_node = [each for each in others if node_number_of(each.key) == number]
    return min(of_node, key=lambda each: abs(split_key(each.key)[1] - scheduled - shift), default=None)
