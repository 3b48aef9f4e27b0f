"""Decides which items of a loop run, and how the loop ends.

A loop is *running* from when its list is read until its last item has ended. Only then are items open.
"""

import json
from collections.abc import Iterable, Sequence

from dawnline.core.common.plain_text import literal_text
from dawnline.core.common.wording import count
from dawnline.core.model.definitions import RerunRule
from dawnline.core.model.instance import Instance, Outcome
from dawnline.core.model.states import State

# `Instance.items_to_repeat` is this word, or a JSON list of items' keys, or None for all items.
UNSUCCESSFUL_ITEMS = "unsuccessful"
_NAMED_ITEMS = 3


def chosen_items(keys: Iterable[int]) -> str:
    """Return the value of `items_to_repeat` with which a loop repeats only these items."""
    return json.dumps(sorted(keys))


def repeats_chosen_items(loop: Instance) -> bool:
    """Return whether a person has named the items to repeat. The loop then keeps the list that it had."""
    return loop.items_to_repeat not in (None, UNSUCCESSFUL_ITEMS)


def items_to_run_again(loop: Instance, stored: Sequence[Instance], rule: RerunRule) -> list[Instance]:
    """Return those of the stored items that the loop's new attempt repeats."""
    choice = loop.items_to_repeat
    if choice is None:
        chosen = {item.key for item in stored}
    elif choice == UNSUCCESSFUL_ITEMS:
        chosen = {item.key for item in stored if item.state is not State.SUCCEEDED}
    else:
        chosen = set(json.loads(choice))
    # An item that comes back to the list has missed a run of the loop, so its last success is out of date.
    chosen.update(item.key for item in stored if item.position is None)
    return [item for item in stored if item.key in chosen and may_run_again(item, rule)]


def may_run_again(item: Instance, rule: RerunRule) -> bool:
    if rule is RerunRule.NEVER:
        return not item.has_begun_work
    return rule is RerunRule.ALWAYS or item.state is not State.SUCCEEDED


def loop_outcome(loop: Instance, unsuccessful: Sequence[Instance], now: float) -> Outcome:
    """Return how a loop ends, once all its items have ended. `unsuccessful` is in the order of the list."""
    if not unsuccessful:
        return Outcome(State.SUCCEEDED, now)
    if lost := [item for item in unsuccessful if item.state is State.LOST]:
        # An item that was lost during a kill may still be running, so the kill does not count as done.
        reason = describe_items(loop, lost, "lost")
        return Outcome(State.LOST, now, reason=reason, may_still_run=loop.stop is not None)
    if loop.stop is not None:
        return Outcome(State.KILLED, now)
    states = {item.state for item in unsuccessful}
    how = states.pop() if len(states) == 1 else "failed or killed"
    return Outcome(State.FAILED, now, reason=describe_items(loop, unsuccessful, how))


def describe_items(loop: Instance, items: Sequence[Instance], how: str) -> str:
    """Return a text such as "2 of 40 items failed: us, apac"."""
    names = ", ".join(literal_text((item.item or "")[:60]) for item in items[:_NAMED_ITEMS])
    if len(items) > _NAMED_ITEMS:
        names += f" and {len(items) - _NAMED_ITEMS:,} more"
    return f"{len(items):,} of {count(loop.items or 0, 'item')} {how}: {names}"
