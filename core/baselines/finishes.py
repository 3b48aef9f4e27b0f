"""Decides when a promise has finished. The first finish stands, and a later one is a restatement."""

from dataclasses import replace

from dawnline.core.baselines.promises import Promise
from dawnline.core.baselines.scene import Scene
from dawnline.core.dispatch.instance import Instance
from dawnline.core.dispatch.states import CLOCK_TOLERANCE_SECONDS, Cause, State


def with_finish(promise: Promise, scene: Scene) -> Promise:
    """Return the promise with its present finish noted, if all its instances have succeeded."""
    if not promise.members or not all(map(scene.has_succeeded, promise.members)):
        return promise
    finish = max(scene.instances[key].finished or 0 for key in promise.members)
    if promise.first_finish is None:
        # A deploy that takes the late node out of a missed promise does not make it a kept one.
        return replace(promise, first_finish=max(finish, promise.found_missed or finish))
    if finish > (promise.restated or promise.first_finish):
        return replace(promise, restated=finish)
    return promise


def without_skipped_work(promise: Promise, scene: Scene) -> Promise:
    """Return the promise without the instances whose end says nothing about it."""
    members = (scene.instances[key] for key in promise.members)
    real = [each for each in members if not (_ran_early(each, scene) or _joins_only_skipped(each, scene))]
    return replace(promise, members=tuple(each.key for each in real))


def _ran_early(member: Instance, scene: Scene) -> bool:
    """Return whether it succeeded while the clock was ahead, so that its finish has not come yet."""
    limit = scene.now + CLOCK_TOLERANCE_SECONDS
    return member.state is State.SUCCEEDED and min(member.due, member.finished or 0) > limit


def _joins_only_skipped(member: Instance, scene: Scene) -> bool:
    if scene.nodes[member.node_number].task is not None:
        return False
    has_skipped = False
    seen = {member.key}
    virtual = [member]
    while virtual:
        child = virtual.pop()
        for key in set(scene.parents.get(child.key, ())) - seen:
            seen.add(key)
            parent = scene.instance_or_missing(key)
            if parent.dry_run or _was_made_real_after(parent, child):
                has_skipped = True
            elif scene.nodes[parent.node_number].task is None:
                virtual.append(parent)
            else:
                return False
    return has_skipped


def _was_made_real_after(parent: Instance, child: Instance) -> bool:
    """Return whether `run` or `backfill` took the parent on only after its virtual child had passed."""
    if child.state is not State.SUCCEEDED or child.reason or parent.cause not in (Cause.RUN, Cause.BACKFILL):
        return False
    return parent.started is None or parent.started > (child.finished or 0)
