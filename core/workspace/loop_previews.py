"""Says which of a loop's items an operation would kill or run again."""

from dataclasses import replace
from typing import NamedTuple

from dawnline.core.common.plain_text import literal_text, shortened
from dawnline.core.common.wording import count, first_names
from dawnline.core.model.instance import Instance
from dawnline.core.model.states import OPEN
from dawnline.core.scheduling.loops import items_to_run_again
from dawnline.core.scheduling.operations import RERUN_ACTIONS, InstanceAction, OperationEffect
from dawnline.core.store import items
from dawnline.core.store.snapshot import Snapshot

_LONGEST_VALUE = 60


class LoopChange(NamedTuple):
    """Describes an operation's effect on a loop."""

    text: str  # completes "this instance ..."
    items: list[str]  # the values of the items that will run again or be killed


def loop_change(snapshot: Snapshot, effect: OperationEffect) -> LoopChange | None:
    """Return None if the operation leaves the loop's items alone."""
    if effect.action in RERUN_ACTIONS:
        return _rerun(snapshot, effect)
    if effect.action not in (InstanceAction.KILL, InstanceAction.KILL_AND_MARK_SUCCESS):
        return None
    killed = _values(items.of_loop(snapshot.connection, effect.instance.key, OPEN))
    text = f"will be killed, with {count(len(killed), 'unfinished item')}{_listed(killed)}"
    if effect.action is InstanceAction.KILL_AND_MARK_SUCCESS:
        text += "; it will then count as succeeded"
    return LoopChange(text, killed)


def _rerun(snapshot: Snapshot, effect: OperationEffect) -> LoopChange:
    loop = replace(effect.instance, items_to_repeat=effect.items_to_repeat)
    stored = items.of_loop(snapshot.connection, loop.key)
    repeated = _values(items_to_run_again(loop, stored, snapshot.catalog.nodes[loop.node_number].rerun))
    if not repeated:
        return LoopChange("will take its state from its items again; none of them will run again", [])
    share = (
        "all its items" if len(repeated) == len(stored) else f"{len(repeated):,} of its {len(stored):,} items"
    )
    # A loop that is reached from above reads a list that may have changed by then.
    names = _listed(repeated) if effect.named or effect.items_to_repeat else ""
    return LoopChange(f"will {effect.action}, with {share}{names}", repeated)


def _values(found: list[Instance]) -> list[str]:
    return [item.item or "" for item in found]


def _listed(values: list[str]) -> str:
    shown = [shortened(literal_text(value), _LONGEST_VALUE) for value in values]
    return f": {first_names(shown)}" if shown else ""
