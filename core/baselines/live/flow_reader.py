"""Reads what a forecast needs for conditions and loops: their history, and the results that exist."""

from dataclasses import replace
from math import inf

from sqlalchemy import Connection

from dawnline.core.baselines.forecast.flow_facts import FlowFacts
from dawnline.core.baselines.forecast.forecast_input import ForecastInput
from dawnline.core.baselines.forecast.known_flow import (
    NotKnownYetError,
    below_skip,
    flow_facts_of,
    unfinished_flow_instances,
)
from dawnline.core.baselines.forecast.past_states import rewind_item
from dawnline.core.common.expressions import ResultReference
from dawnline.core.common.names import fold
from dawnline.core.model.instance import Instance
from dawnline.core.model.instance_keys import node_number_of
from dawnline.core.model.states import State
from dawnline.core.store import attempts, instances, items, past_operations, results
from dawnline.core.store.catalog import Catalog
from dawnline.core.store.flow_history import read_flow_history
from dawnline.core.store.result_reader import ResultReader


class FlowReader:
    """Reads the facts for a forecast's input. For a past time, it uses nothing that came later."""

    def __init__(
        self, connection: Connection, catalog: Catalog, forecast_input: ForecastInput, *, is_past: bool
    ) -> None:
        self._connection = connection
        self._catalog = catalog
        self._input = forecast_input
        self._is_past = is_past
        self._results = ResultReader()
        self._stored: dict[int, Instance] = {}

    def read(self) -> FlowFacts:
        forecast_input = self._input
        unfinished = unfinished_flow_instances(forecast_input)
        if not unfinished:
            return FlowFacts(below_skip=below_skip(forecast_input))
        nodes = {each.node_number: forecast_input.nodes[each.node_number] for each in unfinished}
        history = read_flow_history(self._connection, nodes, forecast_input.now)
        keys = {key for each in unfinished for key in (each.key, *forecast_input.parents.get(each.key, ()))}
        self._stored = instances.by_keys(self._connection, keys)
        facts = flow_facts_of(forecast_input, self._catalog.settings.variables, history, self._read_result)
        begun = (each for each in unfinished if each.key in facts.lists and each.attempts)
        return replace(facts, items={loop.key: self._items_of(loop) for loop in begun})

    def _read_result(self, reader: Instance, reference: ResultReference) -> list[str] | None:
        if reader.key not in self._stored or not self._is_final(reader, reference):
            raise NotKnownYetError
        return self._results.all_values(self._connection, self._catalog, reader, reference)

    def _is_final(self, reader: Instance, reference: ResultReference) -> bool:
        """Return whether the stored result is the one that the reader will get, and is already known."""
        forecast_input = self._input
        entries = self._catalog.entries
        if reference.is_own(entries[reader.node_number].name):
            if not all(map(forecast_input.is_satisfied, forecast_input.earlier_parents.get(reader.key, ()))):
                return False
            last = results.last_success_before(self._connection, reader)
            return last is None or self._had_succeeded(last)
        sources = [
            key
            for key in forecast_input.parents.get(reader.key, ())
            if fold(entries[node_number_of(key)].name) == fold(reference.node)
        ]
        return all(key in self._stored and self._had_succeeded(self._stored[key]) for key in sources)

    def _had_succeeded(self, stored: Instance) -> bool:
        return stored.state is State.SUCCEEDED and (stored.finished or inf) <= self._input.now

    def _items_of(self, loop: Instance) -> list[Instance]:
        stored = items.of_loop(self._connection, loop.key)
        if not self._is_past:
            return stored
        history = attempts.of_instances(self._connection, [loop.key, *(item.key for item in stored)])
        requests = past_operations.requests_affecting(self._connection, [loop])
        loop_attempt = history[loop.key][loop.attempts - 1]
        node = self._input.nodes[loop.node_number]
        return [
            rewind_item(
                item,
                history.get(item.key, ()),
                requests.operations_on(item),
                self._input.now,
                node,
                loop_attempt,
            )
            for item in stored
        ]
