"""Registers the `celery` executor."""

from dawnline.core.executors.context import ExecutorContext
from dawnline.core.executors.local.registration import LOCAL
from dawnline.core.interfaces.executor import Executor, ExecutorType


def _open(context: ExecutorContext) -> Executor:
    if context.own_worker is None:
        # This is a backup that was restored as SQLite. No pool is served, but a deploy can change that.
        return LOCAL.open(context)
    from dawnline.core.executors.celery.executor import CeleryExecutor

    return CeleryExecutor(context)


# A worker runs the attempt with the local executor. Its claim replaces the handle with its own machine's.
CELERY = ExecutorType(_open, LOCAL.new_handle, needs_workers=True)
