"""Which instances the dispatcher holds."""

from collections.abc import Collection, Container
from math import inf

from sqlalchemy import Connection

from dawnline.core.collector import collector_paused
from dawnline.core.dispatch.dispatcher import Dispatcher
from dawnline.core.dispatch.instance import Instance
from dawnline.core.dispatch.states import ACTIVE
from dawnline.core.engine.scope import Scope
from dawnline.core.store import edges, instances

_AHEAD_SECONDS = 600


class Window:
    """Only what could start soon. The rest costs no memory, and no time at a restart."""

    def __init__(self, dispatcher: Dispatcher, scope: Scope, through: float) -> None:
        self._dispatcher, self._scope = dispatcher, scope
        self._through = through  # the latest scheduled time

    @classmethod
    @collector_paused()
    def open(cls, connection: Connection, dispatcher: Dispatcher, scope: Scope, now: float) -> "Window":
        if scope.is_full:
            window = cls(dispatcher, scope, now + _AHEAD_SECONDS)
            window._load(connection, instances.near(connection, window._through))
        else:
            window = cls(dispatcher, scope, inf)
            window._load(connection, instances.matching(connection, states=ACTIVE))
        return window

    @property
    def next_slide(self) -> float:
        return self._through - _AHEAD_SECONDS / 2

    @collector_paused()
    def slide(self, connection: Connection, now: float) -> bool:
        """Whether it took in more."""
        if now < self.next_slide:
            return False
        after, self._through = self._through, now + _AHEAD_SECONDS
        self._load(connection, found := instances.near(connection, self._through, after=after))
        return bool(found)

    @collector_paused()
    def reload(self, connection: Connection, touched: set[int], running: Container[int]) -> None:
        """These have changed in the store, and with them what their children wait for."""
        if not touched:
            return
        held = self._dispatcher.instances
        keys = touched | (edges.open_children(connection, touched) & held.keys()) if held else touched
        wanted = {key for key in keys if key in self._scope or key in running}
        found = instances.near(connection, self._through, among=wanted)
        for key in wanted - {instance.key for instance in found}:
            self._dispatcher.drop(key)
        self._load(connection, found)

    def _load(self, connection: Connection, found: Collection[Instance]) -> None:
        blockers = edges.blockers(connection, [instance.key for instance in found])
        for instance in found:
            self._dispatcher.put(instance, blockers.get(instance.key, ()))
