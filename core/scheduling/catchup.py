"""Decides which of the instances that were missed during downtime are skipped."""

from collections.abc import Iterable, Mapping

from dawnline.core.common.time_zones import day_of
from dawnline.core.model.definitions import Catchup, Node
from dawnline.core.model.instance import Instance
from dawnline.core.model.states import AttemptCause


def split_backlog(
    pending: Iterable[Instance], nodes: Mapping[int, Node], last_scheduled_at: float | None, now: float
) -> tuple[list[Instance], list[Instance]]:
    """Split the missed instances into those to run and those to skip.

    `pending` is in order of time. `last_scheduled_at` is the last time at which an engine was starting
    everything that was due. If no engine ever did, there was no downtime, and the days before today are
    skipped. An instance that a person asked for is never skipped.
    """
    missed = [
        instance
        for instance in pending
        if instance.cause is AttemptCause.SCHEDULE
        and not instance.dry_run
        and instance.scheduled <= now
        and (last_scheduled_at is None or instance.scheduled > last_scheduled_at)
    ]
    newest = {instance.node_number: instance for instance in missed}
    to_run: list[Instance] = []
    to_skip: list[Instance] = []
    for instance in missed:
        node = nodes[instance.node_number]
        should_run = node.catchup is Catchup.ALL or (
            node.catchup is Catchup.LATEST and instance is newest[instance.node_number]
        )
        if last_scheduled_at is None and instance.day < day_of(now, node.timezone):
            should_run = False
        if should_run:
            to_run.append(instance)
        else:
            to_skip.append(instance)
    return to_run, to_skip
