"""Which of the instances missed during downtime are passed over."""

from collections.abc import Iterable, Mapping

from dawnline.core.dispatch.instance import Instance
from dawnline.core.dispatch.states import Cause
from dawnline.core.planning.ids import day_of
from dawnline.core.project.definitions import Catchup, Node


def split_backlog(
    pending: Iterable[Instance], nodes: Mapping[int, Node], covered: float | None, now: float
) -> tuple[list[Instance], list[Instance]]:
    """Of the pending instances, in order of time: the missed ones to run, and those to dry-run.

    `covered` is when a full engine last ran. If none ever did there has been no downtime,
    and days before today are nobody's backlog. What a person asked for is never passed over.
    """
    missed = [
        instance
        for instance in pending
        if instance.cause is Cause.SCHEDULE
        and not instance.dry_run
        and instance.scheduled <= now
        and (covered is None or instance.scheduled > covered)
    ]
    newest = {instance.node_number: instance for instance in missed}
    to_run: list[Instance] = []
    to_pass: list[Instance] = []
    for instance in missed:
        node = nodes[instance.node_number]
        wanted = node.catchup is Catchup.ALL or (
            node.catchup is Catchup.LATEST and instance is newest[instance.node_number]
        )
        if covered is None and instance.day < day_of(now, node.timezone):
            wanted = False
        (to_run if wanted else to_pass).append(instance)
    return to_run, to_pass
