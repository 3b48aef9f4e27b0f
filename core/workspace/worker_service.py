"""Runs a Celery worker in this process."""

import logging
import time
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from pathlib import Path

from dawnline.core.common.errors import RefusedError, UnreachableError, UsageError
from dawnline.core.common.names import choose
from dawnline.core.config.database_setting import read_database_setting
from dawnline.core.model.definitions import Settings
from dawnline.core.store.database import OutageError
from dawnline.core.store.environment_folders import find_folder
from dawnline.core.store.lease import HEARTBEAT_SECONDS
from dawnline.core.store.location import open_database, require_own_state, shared_setting
from dawnline.core.workspace.certificates import log_unverified_certificates
from dawnline.core.workspace.state import ProjectState

_log = logging.getLogger("dawnline.core.engine")
_POLL_SECONDS = 0.2


def work(root: Path, state_folder: Path | None, pools: Sequence[str], is_stopped: Callable[[], bool]) -> None:
    """Run a worker until it is stopped. With no `pools`, it serves every pool, even one added later."""
    folder = find_folder(root, custom_path=state_folder and state_folder.absolute())
    if (setting := shared_setting(folder)) is None:
        read_database_setting(folder.root, folder.environment)  # This raises any mistakes in the file.
        place = "dawnline.yaml" if folder.is_default else f"the entry {folder.environment}"
        raise UsageError(
            f"a worker needs `database` and `executor: {{type: celery, broker: URL}}` in {place}"
        )
    database = open_database(folder, setting)
    with closing(ProjectState(folder, database, folder.clock(), read_only=False)) as state:
        _run_worker(state, pools, is_stopped)


def _run_worker(state: ProjectState, pools: Sequence[str], is_stopped: Callable[[], bool]) -> None:
    from dawnline.core.executors.celery.broker import Broker, BrokerDownError, Subscriber, queue_name
    from dawnline.core.executors.shared.worker import Worker

    def queues(settings: Settings) -> list[str]:
        return [queue_name(settings, pool) for pool in pools or settings.pools]

    if not state.may_host:
        raise RefusedError(f"only {state.who_may_host} can run a worker")
    if (settings := _await_settings(state, is_stopped)) is None:
        return
    require_own_state(state.folder, state.database)  # The first deploy may have been another's.
    state.record_environment()
    if settings.broker is None:
        raise RefusedError(
            "the live version runs its tasks on the engine's machine:"
            " add `executor: {type: celery, broker: URL}` to dawnline.yaml, and deploy"
        )
    pools = [choose("pool", settings.pools, pool) for pool in pools]
    log_unverified_certificates(state)
    broker = Broker(settings.broker, state.folder.root)
    try:
        broker.check()
    except BrokerDownError as error:
        # Go on: there may be tasks to adopt, and the worker also finds new ones in the database.
        _log.warning("%s; trying again", str(error).rstrip("."))
    with Worker(state, pools, in_engine=False) as worker:
        subscriber = Subscriber(broker, queues(settings), worker.offer)
        _log.info("worker started, for %s", ", ".join(pools) or "all pools")
        while _sleep_unless_stopped(HEARTBEAT_SECONDS, is_stopped):
            with suppress(UnreachableError), state.snapshot() as snapshot:  # The worker reports an outage.
                settings = snapshot.catalog.settings
            if settings.broker not in (None, broker.setting):
                raise RefusedError("a deploy has changed the broker: start this worker again")
            if not subscriber.is_alive:
                raise UnreachableError(f"Celery has stopped using {broker.name}: start this worker again")
            subscriber.add(queues(settings))
    _log.info("worker stopped; running tasks go on")


def _await_settings(state: ProjectState, is_stopped: Callable[[], bool]) -> Settings | None:
    """Wait for the first deploy. A worker never deploys, because its machine may lack the workflows."""
    has_logged = False
    while True:
        with suppress(OutageError), state.snapshot() as snapshot:
            if snapshot.catalog.version:
                return snapshot.catalog.settings
        if not has_logged:
            has_logged = True
            _log.info("waiting for the first deploy")
        if not _sleep_unless_stopped(_POLL_SECONDS, is_stopped):
            return None


def _sleep_unless_stopped(seconds: float, is_stopped: Callable[[], bool]) -> bool:
    """Sleep, and return whether the worker should go on."""
    deadline = time.monotonic() + seconds
    while not is_stopped() and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)
    return not is_stopped()
