"""Turns a deploy's preview into lines, for the command and the console."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from dawnline.core.workspace.deploys import DeployPreview


def deploy_preview_lines(preview: "DeployPreview") -> list[tuple[str, str]]:
    """Return each line of the preview with its style."""
    changes = preview.changes
    lines = [
        *((f"! {warning}", "bold magenta") for warning in preview.warnings),
        *((_added_line(preview, name), "green") for name in changes.added),
        *(
            (f"~ {old} is renamed to {new}, and keeps its state and history", "")
            for old, new in preview.renamed.items()
        ),
        *((f"- {name}", "red") for name in changes.removed),
        *((line, "") for line in _changed_lines(preview)),
        *((f"~ dawnline.yaml  {each}", "") for each in changes.settings),
        *((f"+ {e.parent} → {e.child}  ({e.origin})", "green") for e in changes.edges_added),
        *((f"- {e.parent} → {e.child}  ({e.origin})", "red") for e in changes.edges_removed),
        *((f"~ baseline {name} is affected", "") for name in preview.baselines),
    ]
    return lines or [("Nothing differs from what is live.", "dim")]


def _added_line(preview: "DeployPreview", name: str) -> str:
    node = preview.deploy.project.nodes[name]
    return f"+ {name}  ({node.kind}, {node.schedule.text})  {preview.today.get(name, '')}".rstrip()


def _changed_lines(preview: "DeployPreview") -> list[str]:
    lines = []
    for name, differences in preview.changes.changed.items():
        if name in preview.renamed.values():  # The rename has its own line.
            differences = [text for text in differences if not text.startswith("renamed_from")]
        if differences:
            lines.append(f"~ {name}  {'; '.join(differences)}")
    return lines
