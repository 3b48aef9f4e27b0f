"""Gives an instance the results that its parameters, its condition and its list refer to."""

from sqlalchemy import Connection

from dawnline.core.common.expressions import ResultReference
from dawnline.core.common.names import closest_name, fold
from dawnline.core.model.instance import Instance
from dawnline.core.model.instance_keys import node_number_of
from dawnline.core.model.states import State
from dawnline.core.scheduling.flow_values import CannotStartError
from dawnline.core.store import edges, instances, results
from dawnline.core.store.catalog import Catalog
from dawnline.core.store.results import Results


class ResultReader:
    """Reads stored results. It keeps what it has read, until `forget` is called."""

    def __init__(self) -> None:
        # The source instances and their results, by the reader's key and the source node's folded name.
        self._read: dict[tuple[int, str], tuple[list[Instance], Results]] = {}

    def forget(self) -> None:
        self._read.clear()

    def all_values(
        self, connection: Connection, catalog: Catalog, reader: Instance, reference: ResultReference
    ) -> list[str] | None:
        """Return the values of a reference, or None if its default applies. `reader` is not an item."""
        place = reader.key, fold(reference.node)
        if place not in self._read:
            sources = _sources(connection, catalog, reader, reference)
            self._read[place] = sources, results.of_instances(connection, sources)
        sources, found = self._read[place]
        if reference.name in found or reference.default is not None:
            return found.get(reference.name)
        why = _why_missing(catalog, reader, reference, sources, found)
        raise CannotStartError(f"{reference} is missing: {why}")


def _sources(
    connection: Connection, catalog: Catalog, reader: Instance, reference: ResultReference
) -> list[Instance]:
    """Return the instances that the reference reads, in order of time."""
    if reference.is_own(catalog.entries[reader.node_number].name):
        last = results.last_success_before(connection, reader)
        return [last] if last else []
    wanted = fold(reference.node)
    keys = [
        edge.parent
        for edge in edges.to_parents(connection, [reader.key])
        if edge.kind.is_same_cycle and fold(catalog.entries[node_number_of(edge.parent)].name) == wanted
    ]
    return list(instances.by_keys(connection, keys).values())


def _why_missing(
    catalog: Catalog, reader: Instance, reference: ResultReference, sources: list[Instance], found: Results
) -> str:
    hint = f"; ${{result:{reference.node}:{reference.name}:-DEFAULT}} gives a default"
    if not sources:
        is_own = reference.is_own(catalog.entries[reader.node_number].name)
        why = "no earlier instance has succeeded" if is_own else f"{reference.node} has no instance to read"
        return why + hint
    last = sources[-1]
    source = catalog.id_of(last.key) if len(sources) == 1 else f"each instance of {reference.node}"
    if meant := closest_name(reference.name, found):
        return f"{source} returned no such name; did you mean {meant!r}?"
    if all(each.dry_run for each in sources):
        return f"{source} was skipped{hint}"
    if len(sources) == 1 and last.state is not State.SUCCEEDED:
        return f"{source} has not succeeded{hint}"
    return f"{source} returned no such name{hint}"
