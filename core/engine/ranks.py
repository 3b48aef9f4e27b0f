"""Keeps the dispatcher's ranks up to date for the days that have open instances.

A rank is an instance's place in the queue. Baselines decide a part of it, which is the instance's `Urgency`.
"""

import logging
import threading
from collections.abc import Collection
from contextlib import closing
from datetime import date
from queue import SimpleQueue

from dawnline.core.baselines.live.forecast_process import ForecastProcess
from dawnline.core.baselines.live.urgencies import urgencies_as_json, urgencies_from_json, urgencies_on
from dawnline.core.common.errors import DawnlineError
from dawnline.core.engine.transaction import EngineTransaction
from dawnline.core.scheduling.dispatcher import Urgency
from dawnline.core.store import forecast_cache, instances
from dawnline.core.store.catalog import Catalog
from dawnline.core.store.doorbell import ring
from dawnline.core.store.snapshot import Store

_log = logging.getLogger(__name__)
LARGE = 5000  # A day with more instances is large: ranking it would delay a tick by over half a second.


class RankTracker:
    """Ranks a day once, and again only when its instances or the definitions change.

    With a `store`, another process ranks the large days. Until it answers, those days keep their old ranks.
    """

    def __init__(self, store: Store | None) -> None:
        self._store = store
        self._catalog: Catalog | None = None
        self._days: dict[date, dict[int, Urgency]] = {}
        self._large_days: set[date] = set()
        # The other process answers with a day and its packed urgencies. None means that it failed.
        self._answers: SimpleQueue[tuple[date, str | None]] = SimpleQueue()
        self._thread: threading.Thread | None = None
        self._process: ForecastProcess | None = None

    @property
    def has_new_ranks(self) -> bool:
        return not self._answers.empty()

    def refresh(self, transaction: EngineTransaction, days: Collection[date]) -> dict[int, Urgency] | None:
        """Return the urgencies of these days, or None if they have not changed."""
        connection = transaction.connection
        catalog = transaction.catalog
        before = self._days
        wanted = set(days) if catalog.settings.baselines else set()
        new_days = wanted - before.keys()
        # A new catalog can change the ranks of every day.
        outdated = wanted if catalog is not self._catalog else new_days | transaction.days_to_rank
        self._catalog = catalog
        self._days = {day: before[day] for day in wanted & before.keys()}
        while self.has_new_ranks:
            day, text = self._answers.get()
            if day in wanted and text:
                forecast_cache.save_ranks(connection, day, text, wanted)
                self._days[day] = urgencies_from_json(text)
            elif day in wanted:  # The other process failed.
                self._days[day] = urgencies_on(connection, catalog, day, transaction.now)
        for day in outdated & wanted:
            if self._store and instances.more_on_day_than(connection, day, LARGE):
                self._large_days.add(day)
                if day not in self._days:
                    self._days[day] = urgencies_from_json(forecast_cache.read_ranks(connection, day))
            else:
                self._days[day] = urgencies_on(connection, catalog, day, transaction.now)
        if before.keys() == wanted and all(before[day] is self._days[day] for day in wanted):
            return None
        return _merged(self._days.values())

    def start_ranking_large_days(self) -> None:
        """Call this after the tick's commit, because the other process reads the committed state."""
        if self._store and self._large_days and not (self._thread and self._thread.is_alive()):
            days = sorted(self._large_days)
            self._large_days = set()
            self._process = ForecastProcess(self._store)
            arguments = self._store, self._process, days
            self._thread = threading.Thread(
                target=self._rank_in_child, args=arguments, name="ranks", daemon=True
            )
            self._thread.start()

    def close(self) -> None:
        self._store = None
        if self._process:
            self._process.close()
        if self._thread:
            self._thread.join()

    def _rank_in_child(self, store: Store, process: ForecastProcess, days: list[date]) -> None:
        with closing(process):
            for day in days:
                if self._store is None:  # The tracker was closed.
                    return
                text = None
                try:
                    text = process.call(urgencies_as_json, day)
                except (DawnlineError, OSError) as error:
                    if self._store:
                        _log.warning("the engine ranks %s itself, because %s", day, error)
                self._answers.put((day, text))
                ring(store.folder.doorbell)


def _merged(days: Collection[dict[int, Urgency]]) -> dict[int, Urgency]:
    """Join the days' urgencies. An instance that several days depend on gets the more urgent values."""
    merged: dict[int, Urgency] = {}
    for urgencies in days:
        shared = {key: _more_urgent(merged[key], urgencies[key]) for key in merged.keys() & urgencies.keys()}
        merged |= urgencies | shared
    return merged


def _more_urgent(one: Urgency, other: Urgency) -> Urgency:
    return Urgency(max(one.priority, other.priority), min(one.latest_start, other.latest_start))
