"""Registers the `celery` executor."""

from dawnline.core.executors.context import ExecutorContext
from dawnline.core.executors.local.registration import LOCAL
from dawnline.core.interfaces.executor import Executor, ExecutorType


def _open(context: ExecutorContext) -> Executor:
    if context.own_worker is None:
        # The database is not shared: it is a backup that was restored as SQLite. No worker can serve
        # a pool, so tasks wait until a deploy chooses another executor.
        return LOCAL.open(context)
    from dawnline.core.executors.celery.executor import CeleryExecutor

    return CeleryExecutor(context)


# A worker runs the attempt with the local executor. When it claims the attempt, it replaces the
# handle (a boot id) with that of its own machine.
CELERY = ExecutorType(_open, LOCAL.new_handle, needs_workers=True)
