"""Chooses which instances the dispatcher holds in memory."""

from collections.abc import Collection
from math import inf

from sqlalchemy import Connection

from dawnline.core.common.garbage_collection import collector_paused
from dawnline.core.engine.engine_scope import EngineScope
from dawnline.core.model.instance import Instance
from dawnline.core.scheduling.dispatcher import Dispatcher
from dawnline.core.store import edges, instances

_AHEAD_SECONDS = 600


class DispatchWindow:
    """Loads only the instances that could start soon. The others cost no memory, and no time at a restart."""

    def __init__(self, dispatcher: Dispatcher, scope: EngineScope, through: float) -> None:
        self._dispatcher = dispatcher
        self._scope = scope
        self._through = through  # The window ends at this scheduled time.

    @classmethod
    @collector_paused()
    def open(
        cls, connection: Connection, dispatcher: Dispatcher, scope: EngineScope, now: float
    ) -> "DispatchWindow":
        if scope.is_full:
            window = cls(dispatcher, scope, now + _AHEAD_SECONDS)
            window._load(connection, instances.open_through(connection, window._through))
        else:
            window = cls(dispatcher, scope, inf)
            window._load(connection, instances.active(connection))
        return window

    @property
    def next_slide(self) -> float:
        """The time at which `slide` next moves the window forward."""
        return self._through - _AHEAD_SECONDS / 2

    @collector_paused()
    def slide(self, connection: Connection, now: float) -> bool:
        """Move the window forward if that is due. Return whether more instances were loaded."""
        if now < self.next_slide:
            return False
        after = self._through
        self._through = now + _AHEAD_SECONDS
        found = instances.open_through(connection, self._through, after=after)
        self._load(connection, found)
        return bool(found)

    @collector_paused()
    def reload(self, connection: Connection, keys_to_reload: set[int]) -> None:
        """Reload instances that have changed in the store, and their children, which may now be ready."""
        if not keys_to_reload:
            return
        loaded = self._dispatcher.instances
        keys = keys_to_reload
        if loaded:
            keys = keys_to_reload | (edges.open_children(connection, keys_to_reload) & loaded.keys())
        wanted = {key for key in keys if key in self._scope or key in loaded}
        found = instances.open_through(connection, self._through, among=wanted)
        for key in wanted - {instance.key for instance in found}:
            self._dispatcher.drop(key)
        self._load(connection, found)
        self._dispatcher.note_outside_changes()

    def _load(self, connection: Connection, found: Collection[Instance]) -> None:
        blockers, below_skip = edges.blockers_and_skips(
            connection, [each.key for each in found if not each.loop]
        )
        for instance in found:
            key = instance.key
            self._dispatcher.put(instance, blockers.get(key, ()), is_below_skip=key in below_skip)
