"""Registers the `local` executor."""

from dawnline.core.common.identity import boot_id
from dawnline.core.executors.context import ExecutorContext
from dawnline.core.executors.local.executor import LocalExecutor
from dawnline.core.interfaces.executor import Executor, ExecutorType


def _open(context: ExecutorContext) -> Executor:
    if context.own_worker is None:
        store = context.store
        return LocalExecutor(store.folder, store.clock, read_copy=store.read_folder_copy)
    # The database is shared. Tasks still run here, but other machines must see their claims, logs and ends.
    from dawnline.core.executors.shared.executor import SharedExecutor

    return SharedExecutor(context)


# The handle is the id of this boot, so an engine can tell that the machine has restarted since.
LOCAL = ExecutorType(_open, new_handle=lambda _job: boot_id())
