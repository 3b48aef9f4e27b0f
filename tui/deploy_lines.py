"""A deploy's preview as lines, for the command and the console."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from dawnline.core.workspace.deploys import DeployPreview


def lines_of(preview: "DeployPreview") -> list[tuple[str, str]]:
    """Each with its style."""
    changes, nodes = preview.changes, preview.deploy.project.nodes
    return [
        *((f"! {warning}", "bold magenta") for warning in preview.warnings),
        *(
            (f"+ {name}  ({nodes[name].kind}, {nodes[name].schedule.text})", "green")
            for name in changes.added
        ),
        *((f"- {name}", "red") for name in changes.removed),
        *((f"~ {name}  {'; '.join(found)}", "") for name, found in changes.changed.items()),
        *((f"~ dawnline.yaml  {each}", "") for each in changes.settings),
        *((f"+ {e.parent} → {e.child}  ({e.origin})", "green") for e in changes.edges_added),
        *((f"- {e.parent} → {e.child}  ({e.origin})", "red") for e in changes.edges_removed),
        *((f"~ baseline {name} is affected", "") for name in preview.baselines),
    ] or [("Nothing differs from what is live.", "dim")]
