"""Turns a change into lines, for `diff`, `versions --diff` and the preview of a deploy."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from dawnline.core.common.plain_text import literal_text
from dawnline.core.common.wording import first_names
from dawnline.tui.formatting.flow_text import flow_summary

if TYPE_CHECKING:
    from dawnline.core.workspace.change_review import ChangeReview

StyledLine = tuple[str, str]  # a text and its style
MOST_NAMES = 50
_STYLE_BY_SIGN = {"+": "green", "-": "red", "@": "cyan", "\\": "dim"}


def summary_lines(review: "ChangeReview", remarks: Mapping[str, str] | None = None) -> list[StyledLine]:
    """Return a line for each node, setting and edge that changes. `remarks` follow the added nodes."""
    changes = review.changes
    lines = [
        *((_added_line(review, name, remarks or {}), "green") for name in changes.added),
        *(
            (f"~ {old} is renamed to {new}, and keeps its state and history", "")
            for old, new in review.renamed.items()
        ),
        *((f"- {name}", "red") for name in changes.removed),
        *((line, "") for line in _changed_lines(review)),
        *((f"~ dawnline.yaml  {each}", "") for each in changes.settings),
        *((f"+ {e.parent} → {e.child}  ({e.origin})", "green") for e in changes.edges_added),
        *((f"- {e.parent} → {e.child}  ({e.origin})", "red") for e in changes.edges_removed),
    ]
    return [(literal_text(text), style) for text, style in lines]


def diff_blocks(review: "ChangeReview") -> list[tuple[list[str], list[StyledLine]]]:
    """Return each different diff once, with the nodes that it belongs to."""
    nodes_by_diff: dict[str, list[str]] = {}
    for name, text in review.diffs.items():
        nodes_by_diff.setdefault(text, []).append(name)
    return [
        (names, [_diff_line(line) for line in text.removesuffix("\n").split("\n")])
        for text, names in nodes_by_diff.items()
    ]


def diff_lines(review: "ChangeReview") -> list[StyledLine]:
    """Return the diffs. Each has an empty line and a heading before it."""
    lines = []
    for names, block in diff_blocks(review):
        lines += [("", ""), (literal_text(first_names(names, MOST_NAMES)), "bold"), *block]
    return lines


def _diff_line(line: str) -> StyledLine:
    """Write control characters as escapes, so that they cannot hide any code from a reviewer."""
    return "\t".join(map(literal_text, line.split("\t"))), _STYLE_BY_SIGN.get(line[:1], "")


def _added_line(review: "ChangeReview", name: str, remarks: Mapping[str, str]) -> str:
    node = review.project.nodes[name]
    flow = flow_summary(node)
    facts = f"{node.kind}, {node.schedule.text}, {flow}" if flow else f"{node.kind}, {node.schedule.text}"
    return f"+ {name}  ({facts})  {remarks.get(name, '')}".rstrip()


def _changed_lines(review: "ChangeReview") -> list[str]:
    lines = []
    renamed = set(review.renamed.values())
    for name, differences in review.changes.changed.items():
        if name in renamed:  # The rename has its own line.
            differences = [text for text in differences if not text.startswith("renamed_from")]
        if differences:
            lines.append(f"~ {name}  {'; '.join(differences)}")
    return lines
