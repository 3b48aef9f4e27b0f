"""Holds what an executor is given when an engine opens it."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import TYPE_CHECKING

from dawnline.core.store.snapshot import Store

if TYPE_CHECKING:
    from dawnline.core.executors.shared.worker import Worker


@dataclass(frozen=True, slots=True)
class ExecutorContext:
    """The engine's resources that an executor needs."""

    store: Store
    epoch: int  # the number of the engine's lease, which changes when another engine takes over
    own_worker: "Worker | None"  # from `own_worker_for`; None if the database is not shared


def own_worker_for(store: Store) -> AbstractContextManager["Worker | None"]:
    """Return the worker that runs inside an engine's process, or None if the database is not shared.

    The worker watches this machine's attempts, even while an engine on another machine has the lease.
    """
    if not store.database.is_shared:
        return nullcontext()
    from dawnline.core.executors.shared.worker import Worker

    return Worker(store, in_engine=True)
