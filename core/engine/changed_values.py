"""Finds the parameter values that an instance ran with, and that a deploy has changed since."""

import json
from collections.abc import Iterable
from dataclasses import dataclass

from dawnline.core.common.env_references import for_display
from dawnline.core.engine.transaction import EngineTransaction
from dawnline.core.model.instance import Instance
from dawnline.core.scheduling.parameters import live_fixed_values
from dawnline.core.store import attempts
from dawnline.core.store.catalog import Catalog


@dataclass(frozen=True, slots=True)
class ChangedValue:
    """Describes one changed parameter. A project variable's values are never shown, so both are None."""

    instance: str  # the instance's id
    node: str
    name: str
    old: str | None
    live: str | None  # None also if the live version has no such parameter


def changed_values(catalog: Catalog, found: Iterable[Instance]) -> list[ChangedValue]:
    changes = []
    for instance in found:
        if instance.values is None:
            continue
        node = catalog.nodes[instance.node_number]
        live = live_fixed_values(node, catalog.settings.variables, instance)
        for name, old in json.loads(instance.values).items():
            if old == live.get(name):
                continue
            is_variable = name in catalog.settings.variables and name not in node.params
            values = (
                (for_display(old), for_display(live[name]))
                if name in live and not is_variable
                else (None, None)
            )
            changes.append(ChangedValue(catalog.id_of_instance(instance), node.name, name, *values))
    return changes


def forget_values(transaction: EngineTransaction, instance: Instance) -> None:
    """Make the instance's next attempt take the live version's values. The caller saves the instance."""
    if instance.values is not None:
        attempts.fill_in_values(transaction.connection, instance.key, instance.values)
        instance.values = None
