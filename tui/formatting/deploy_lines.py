"""Turns a deploy's preview into lines, for the command and the console."""

from typing import TYPE_CHECKING

from dawnline.tui.formatting.change_lines import StyledLine, diff_lines, summary_lines

if TYPE_CHECKING:
    from dawnline.core.workspace.deploys import DeployPreview


def deploy_preview_lines(preview: "DeployPreview") -> list[StyledLine]:
    """Return each line of the preview with its style."""
    review = preview.review
    lines = [
        *((f"! {warning}", "bold magenta") for warning in preview.warnings),
        *summary_lines(review, preview.today),
        *((f"~ baseline {name} is affected", "") for name in review.baselines),
        *diff_lines(review),
    ]
    return lines or [("Nothing differs from what is live.", "dim")]
