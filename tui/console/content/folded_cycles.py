"""Folds the cycles of a node into one row of the instance list, and describes that row.

Only cycles that need nobody are folded: those that have succeeded, and those that wait for their first try.
A node's triggered instances are not cycles, so they get a row of their own, which also holds the queued ones.
"""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter

from rich.console import Group, RenderableType
from rich.text import Text

from dawnline.core.model.instance_keys import FIRST_TRIGGERED_KEY
from dawnline.core.model.pauses import Pause
from dawnline.core.model.states import PENDING, ShownState, State
from dawnline.core.workspace.views import InstanceView
from dawnline.tui.console.content.instance_cells import duration_text, instance_note, pause_holding, time_text
from dawnline.tui.console.content.pause_cells import paused_note
from dawnline.tui.console.widgets.sheet import facts, inert_text
from dawnline.tui.formatting.states import WORST_FIRST, glyph, style

_FEWEST_FOLDED = 3


def fold_key(instance: InstanceView) -> str:
    """Return the key of the fold that could hold this instance."""
    return instance.node if instance.key < FIRST_TRIGGERED_KEY else f"{instance.node}@run"


@dataclass(frozen=True)
class FoldedCycles:
    """Holds the cycles of one node that share a row, or its triggered instances that do."""

    node: str
    cycles: Sequence[InstanceView]  # in order of time
    is_open: bool  # whether the cycles are listed below this row

    @property
    def key(self) -> str:
        """Return what identifies the row. It never equals an instance's key, which is a number."""
        return fold_key(self.cycles[0])

    @property
    def instances(self) -> Sequence[InstanceView]:
        return self.cycles

    @property
    def is_triggered(self) -> bool:
        return self.cycles[0].run is not None

    @property
    def description(self) -> str:
        return f"{len(self.cycles):,} {'triggered runs' if self.is_triggered else 'cycles'}"

    @cached_property
    def current(self) -> InstanceView:
        """Return the first cycle that waits, or else the last one. The row is sorted as this cycle is."""
        return next((cycle for cycle in self.cycles if cycle.state in PENDING), self.cycles[-1])

    @cached_property
    def counts(self) -> Counter[ShownState]:
        return Counter(cycle.shown_state for cycle in self.cycles)

    def count_past_due(self, now: float) -> int:
        """Return how many cycles still wait although their time has come."""
        return sum(cycle.state is State.WAITING and cycle.due <= now for cycle in self.cycles)

    def holds(self, instance: InstanceView) -> bool:
        index = bisect_left(self.cycles, instance.key, key=attrgetter("key"))
        return index < len(self.cycles) and self.cycles[index].key == instance.key

    @property
    def label(self) -> str:
        noun = "runs" if self.is_triggered else "cycles"
        return f"{'▾' if self.is_open else '▸'} {len(self.cycles):,} {noun}"


def fold_cycles(
    rows: Sequence[InstanceView], now: float, opened: Collection[str], selected: Collection[object]
) -> tuple[list[InstanceView], list[FoldedCycles]]:
    """Return the instances that keep their own rows, and the folds.

    `opened` holds the keys of the open folds. An instance whose key is in `selected` is never hidden,
    so that it does not vanish under the user's cursor when it succeeds.
    """
    row_counts = Counter(map(attrgetter("node"), rows))
    waiting = State.WAITING  # Local names make this loop much faster on a large day.
    succeeded = State.SUCCEEDED
    unfolded = []
    by_fold = defaultdict(list)
    for row in rows:
        if row_counts[row.node] < _FEWEST_FOLDED:
            may_fold = False
        elif row.state is waiting or (row.key >= FIRST_TRIGGERED_KEY and row.state is State.QUEUED):
            may_fold = not row.frozen and not row.attempts
        else:
            may_fold = row.state is succeeded and not (row.scheduled > now and row.ran_early(now))
            may_fold = may_fold and not (row.reason and row.has_warning)
        if may_fold and (row.key not in selected or fold_key(row) in opened):
            by_fold[fold_key(row)].append(row)
        else:
            unfolded.append(row)
    folds = []
    for key, cycles in by_fold.items():
        if len(cycles) < _FEWEST_FOLDED:
            unfolded += cycles
        else:
            cycles.sort(key=attrgetter("key"))
            folds.append(FoldedCycles(cycles[0].node, cycles, is_open=key in opened))
    return unfolded, folds


def fold_note(
    fold: FoldedCycles, zone: str, now: float, *, has_engine: bool, held_nodes: Mapping[str, Pause]
) -> Text:
    """Return when the next cycle is due and how many are done, or else how many wait past their time."""
    parts = []
    current = fold.current
    if pause := pause_holding(current, held_nodes, now):
        parts.append(paused_note(pause))
    if fold.is_triggered:
        pending = [state for state in (State.QUEUED, State.WAITING) if fold.counts[state]]
        parts += [Text(f"{fold.counts[state]:,} {state}", style(state)) for state in pending]
    elif past_due := fold.count_past_due(now):
        parts.append(Text(f"{past_due:,} past due", "magenta"))
    elif current.state is State.WAITING and not pause:
        parts.append(
            Text.assemble(("next ", "dim"), instance_note(current, zone, now, has_engine=has_engine))
        )
    if done := len(fold.cycles) - sum(fold.counts[state] for state in PENDING):
        parts.append(Text(f"{done:,} done", "green"))
    return Text(" · ").join(parts)


def fold_sheet(fold: FoldedCycles, zone: str, now: float) -> RenderableType:
    """Describe a fold for the pane beside the list."""

    def time_of(cycle: InstanceView) -> str:
        return time_text(cycle.scheduled, zone, cycle.scheduled)

    counts = fold.counts
    states = (Text(f"{glyph(s)} {counts[s]:,} {s}", style(s)) for s in WORST_FIRST if counts[s])
    ran = [cycle for cycle in fold.cycles if cycle.finished and cycle.attempts]
    last = max(ran, key=attrgetter("finished"), default=None)
    current = fold.current
    past_due = 0 if fold.is_triggered else fold.count_past_due(now)
    has_next = current.state is State.WAITING and not fold.is_triggered
    span = f"from {time_of(fold.cycles[0])} to {time_of(fold.cycles[-1])}"
    subject = "A triggered instance" if fold.is_triggered else "A cycle"
    return Group(
        Text.assemble(inert_text(fold.node, "bold"), (f"  {fold.description}", "dim")),
        Text(),
        facts(
            [
                ("Triggered" if fold.is_triggered else "Cycles", span),
                ("States", Text("\n").join(states)),
                ("Past due", f"{past_due:,}. Open the row, and press w on one." if past_due else None),
                ("Last run", f"{time_of(last)}, took {duration_text(last, now)}" if last else None),
                ("Next", time_of(current) if has_next else None),
                ("Workflow", current.workflow),
                ("Owner", current.owner),
            ]
        ),
        Text(),
        Text(f"{subject} that runs or is in trouble always has its own row.", "dim"),
    )
