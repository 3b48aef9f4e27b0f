"""Keeps the ranks of the days that are in play up to date."""

import logging
import threading
from collections.abc import Collection
from contextlib import closing
from datetime import date
from queue import SimpleQueue

from dawnline.core.dispatch.dispatcher import Urgency
from dawnline.core.engine.ledger import Ledger
from dawnline.core.errors import DawnlineError
from dawnline.core.forecasting.sidecar import Sidecar
from dawnline.core.forecasting.urgencies import packed_urgencies, unpack, urgencies_on
from dawnline.core.store import instances, workings
from dawnline.core.store.catalog import Catalog
from dawnline.core.store.doorbell import ring
from dawnline.core.store.snapshot import Viewer

_log = logging.getLogger(__name__)
LARGE = 5000  # instances on a day; ranking more would hold up dispatch for over half a second


class Ranks:
    """Works a day out once, and again only when its instances or the definitions change.

    With a `viewer`, large days are worked out in another process, and keep their last ranks meanwhile.
    """

    def __init__(self, viewer: Viewer | None) -> None:
        self._viewer = viewer
        self._catalog: Catalog | None = None
        self._days: dict[date, dict[int, Urgency]] = {}
        self._to_ask: set[date] = set()
        self._answers: SimpleQueue[tuple[date, str | None]] = SimpleQueue()
        self._thread: threading.Thread | None = None
        self._sidecar: Sidecar | None = None

    @property
    def has_news(self) -> bool:
        return not self._answers.empty()

    def refresh(self, ledger: Ledger, days: Collection[date]) -> dict[int, Urgency] | None:
        """None if they are as before."""
        connection, catalog, before = ledger.connection, ledger.catalog, self._days
        wanted = set(days) if catalog.settings.baselines else set()
        stale = wanted if catalog is not self._catalog else (wanted - before.keys()) | ledger.replanned
        self._catalog, self._days = catalog, {day: before[day] for day in wanted & before.keys()}
        while self.has_news:
            day, text = self._answers.get()
            if day in wanted and text:
                workings.save_ranks(connection, day, text, wanted)
                self._days[day] = unpack(text)
            elif day in wanted:
                self._days[day] = urgencies_on(connection, catalog, day, ledger.now)
        for day in stale & wanted:
            if self._viewer and instances.more_on_day_than(connection, day, LARGE):
                self._to_ask.add(day)
                if day not in self._days:
                    self._days[day] = unpack(workings.read_ranks(connection, day))
            else:
                self._days[day] = urgencies_on(connection, catalog, day, ledger.now)
        if before.keys() == wanted and all(before[day] is self._days[day] for day in wanted):
            return None
        return _merged(self._days.values())

    def ask(self) -> None:
        """After the commit, which the other process must see."""
        if self._viewer and self._to_ask and not (self._thread and self._thread.is_alive()):
            days, self._to_ask = sorted(self._to_ask), set()
            self._sidecar = Sidecar(self._viewer)
            arguments = self._viewer, self._sidecar, days
            self._thread = threading.Thread(target=self._work, args=arguments, name="ranks", daemon=True)
            self._thread.start()

    def close(self) -> None:
        self._viewer = None
        if self._sidecar:
            self._sidecar.close()
        if self._thread:
            self._thread.join()

    def _work(self, viewer: Viewer, sidecar: Sidecar, days: list[date]) -> None:
        with closing(sidecar):
            for day in (each for each in days if self._viewer):
                text = None
                try:
                    text = sidecar.call(packed_urgencies, day)
                except (DawnlineError, OSError) as error:
                    if self._viewer:
                        _log.warning("the engine ranks %s itself, as %s", day, error)
                self._answers.put((day, text))
                ring(viewer.folder.doorbell)


def _merged(days: Collection[dict[int, Urgency]]) -> dict[int, Urgency]:
    merged: dict[int, Urgency] = {}
    for urgencies in days:
        shared = {key: _more_urgent(merged[key], urgencies[key]) for key in merged.keys() & urgencies.keys()}
        merged |= urgencies | shared
    return merged


def _more_urgent(one: Urgency, other: Urgency) -> Urgency:
    return Urgency(max(one.priority, other.priority), min(one.latest_start, other.latest_start))
