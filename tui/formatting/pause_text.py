"""Describes a pause or a resume before it is applied."""

from typing import TYPE_CHECKING

from dawnline.core.common.wording import count, first_names
from dawnline.core.model.pauses import describe_end
from dawnline.core.model.requests import BeginPause

if TYPE_CHECKING:
    from dawnline.core.workspace.pauses import PausePreview
    from dawnline.core.workspace.views import InstanceView


def preview_title(preview: "PausePreview", zone: str, now: float) -> str:
    request = preview.request
    if isinstance(request, BeginPause):
        return f"Pause {request.target} {describe_end(request.until, zone, now)}"
    return f"Resume {request.target}"


def preview_lines(preview: "PausePreview", zone: str, now: float) -> list[str]:
    """Return the sentences of a preview, without its warnings."""
    is_pause = isinstance(preview.request, BeginPause)
    lines = []
    if preview.present:
        lead = "This replaces a pause" if is_pause else "This ends a pause"
        lines.append(f"{lead}: {preview.present.describe(zone, now)}.")
    if preview.nodes:
        verb = "holds" if is_pause else "stops holding"
        lines.append(f"It {verb} {count(len(preview.nodes), 'node')}: {first_names(preview.nodes)}.")
    if preview.waiting:
        lines.append(_listed("Waiting" if is_pause else "Due, and no longer held by it", preview.waiting))
    if is_pause and preview.running:
        lines.append(_listed("Running tasks that go on", preview.running))
    elif is_pause and preview.nodes:
        lines.append("None of their tasks is running.")
    if is_pause and preview.polling:
        lines.append(_listed("Checks that stop polling until the pause ends", preview.polling))
    lead = "Also" if is_pause else "Still"
    return lines + [f"{lead} in force: {pause.describe(zone, now)}." for pause in preview.others]


def _listed(label: str, views: "list[InstanceView]") -> str:
    return f"{label}: {first_names([view.id for view in views])}."
