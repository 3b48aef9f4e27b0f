"""Previews and applies a request to start instances before their scheduled time. It does not wait."""

from collections.abc import Collection

from dawnline.core.common.errors import RefusedError
from dawnline.core.model.requests import Run
from dawnline.core.model.states import PENDING
from dawnline.core.store import instances
from dawnline.core.workspace.requests import RequestAnswer, submit_request
from dawnline.core.workspace.state import ProjectState
from dawnline.core.workspace.views import InstanceView, view_of


def preview_early_start(state: ProjectState, request: Run, advised: Collection[int]) -> list[InstanceView]:
    """Return the instances that would start early. Raises RefusedError unless they are the advised ones."""
    with state.snapshot() as snapshot:
        numbers = {snapshot.catalog.find_live(name).number for name in request.selection.nodes}
        found = instances.matching(snapshot.connection, days=[request.day], nodes=numbers)
    early = [each for each in found if each.state in PENDING and each.due > snapshot.now]
    if not early or {each.key for each in found} != set(advised):
        raise RefusedError("this advice is out of date: its instances have become due, or have changed")
    return [view_of(each, snapshot.catalog) for each in early]


def start_early(
    state: ProjectState, request: Run, advised: Collection[int], message: str | None
) -> RequestAnswer:
    preview_early_start(state, request, advised)  # The state may have changed while the preview was shown.
    return submit_request(state, request, f"{request.day}{request.selection}", message)
