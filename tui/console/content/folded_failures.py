"""Folds the failures that have the same last error into one row of the instance list, and describes it."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from rich.console import Group, RenderableType
from rich.text import Text

from dawnline.core.common.plain_text import one_line
from dawnline.core.common.wording import first_names
from dawnline.core.workspace.failure_groups import FailureGroup
from dawnline.core.workspace.views import InstanceView
from dawnline.tui.console.content.instance_cells import short_name, time_text
from dawnline.tui.console.widgets.lines import shorten_name
from dawnline.tui.console.widgets.sheet import facts
from dawnline.tui.formatting.states import style

FEWEST_FAILURES = 3  # Fewer failures keep their own rows.
_MOST_NAMED = 8


@dataclass(frozen=True)
class FoldedFailures:
    """Holds the failures that share a row. They all have the same state."""

    key: str  # identifies the row; it never equals the key of an instance or of folded cycles
    error: str
    instances: Sequence[InstanceView]  # in order of time
    is_open: bool  # whether the instances are listed below this row

    @property
    def current(self) -> InstanceView:
        """Return the first failure. The row is sorted as this one is, and keys such as `l` show this one."""
        return self.instances[0]

    @property
    def node(self) -> str:
        return self.current.node

    @cached_property
    def instance_keys(self) -> frozenset[int]:
        return frozenset(each.key for each in self.instances)

    def holds(self, instance: InstanceView) -> bool:
        return instance.key in self.instance_keys

    @property
    def label(self) -> str:
        return f"{'▾' if self.is_open else '▸'} {len(self.instances):,} {self.current.state}"


def fold_failures(
    rows: list[InstanceView],
    groups: Sequence[FailureGroup],
    earlier: Collection[FoldedFailures],
    opened: Collection[str],
    selected: Collection[object],
) -> tuple[list[InstanceView], list[FoldedFailures]]:
    """Return the instances that keep their own rows, and the folds.

    `groups` may be older than `rows`, so an instance that has changed since then is left out of its group.
    A fold takes the key of an `earlier` one with which it shares an instance, so that the cursor stays on it.
    A fold is open if its key is in `opened`, or if it would hide an instance whose key is in `selected`.
    """
    if not groups:
        return rows, []
    grouped = {each.key for group in groups for each in group.instances}
    listed = {row.key: row for row in rows if row.key in grouped}
    earlier_keys = {key: fold.key for fold in earlier for key in fold.instance_keys}
    folds: dict[str, FoldedFailures] = {}
    for group in groups:
        members = [listed[each.key] for each in group.instances if _is_same_failure(each, listed)]
        if len(members) < FEWEST_FAILURES:
            continue
        first = members[0]
        inherited = (earlier_keys[each.key] for each in members if each.key in earlier_keys)
        key = next((each for each in inherited if each not in folds), f"@{first.key}/{first.attempts}")
        while key in folds:
            key += "'"
        is_open = key in opened or any(each.key in selected for each in members)
        folds[key] = FoldedFailures(key, group.error, members, is_open)
    folded = {key for fold in folds.values() for key in fold.instance_keys}
    return [row for row in rows if row.key not in folded], list(folds.values())


def _is_same_failure(instance: InstanceView, listed: Mapping[int, InstanceView]) -> bool:
    row = listed.get(instance.key)
    return row is not None and (row.state, row.attempts) == (instance.state, instance.attempts)


def failures_line(fold: FoldedFailures, label_width: int, room: int) -> Text:
    """Return the fold's row. A long error is cut in the middle, because its end often names the cause."""
    label = Text.assemble((fold.label.ljust(label_width), style(fold.current.state)), "  ")
    return Text.assemble(label, shorten_name(one_line(fold.error), max(1, room - label.cell_len)))


def failures_sheet(fold: FoldedFailures, zone: str, now: float) -> RenderableType:
    """Describe a fold for the pane beside the list."""
    ends = [each.finished for each in fold.instances if each.finished]
    times = dict.fromkeys(time_text(each, zone, now) for each in (min(ends), max(ends))) if ends else {}
    state = fold.current.state
    return Group(
        Text.assemble((f"{len(fold.instances):,} {state}", style(state)), (" with the same error", "bold")),
        Text(),
        facts(
            [
                ("Error", fold.error),
                ("Ended", " to ".join(times)),
                ("Workflows", _most_common(Counter(each.workflow for each in fold.instances))),
                ("Owners", _most_common(Counter(each.owner for each in fold.instances if each.owner))),
                ("Instances", first_names([short_name(each) for each in fold.instances], _MOST_NAMED)),
            ]
        ),
        Text(),
        Text("An operation applies to all of them.", "dim"),
    )


def _most_common(counts: Counter[str]) -> str:
    return first_names([f"{name} ({number:,})" for name, number in counts.most_common()])
