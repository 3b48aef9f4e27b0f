"""Reads which running tasks are on a host that cannot be reached."""

from collections.abc import Iterable
from contextlib import suppress

from dawnline.core.model.instance import Instance
from dawnline.core.model.states import ACTIVE
from dawnline.core.store import attempts, log_chunks
from dawnline.core.store.folder import StateFolder
from dawnline.core.store.snapshot import Snapshot
from dawnline.core.tasks.hosted.outages import HostOutage, current_outage, outage_path

_TAIL_BYTES = 8192


def current_outages(
    snapshot: Snapshot, folder: StateFolder, among: Iterable[Instance]
) -> dict[int, HostOutage]:
    """Return the outage of each of these instances that has one."""
    outages = {}
    for instance in among:
        if instance.state in ACTIVE and snapshot.catalog.nodes[instance.node_number].runs_on:
            history = attempts.of_instance(snapshot.connection, instance.key)
            log = history[-1].log if history else None
            if log and (outage := current_outage(_read(snapshot, folder, outage_path(log)))):
                outages[instance.key] = outage
    return outages


def _read(snapshot: Snapshot, folder: StateFolder, name: str) -> bytes:
    if snapshot.lease.is_shared:
        return log_chunks.tail(snapshot.connection, name, _TAIL_BYTES)
    with suppress(OSError):
        return (folder.path / name).read_bytes()
    return b""
