"""Checks the `renamed_from` key of each node."""

from collections.abc import Mapping

from dawnline.core.project.names import fold
from dawnline.core.project.reading.workflow_file import Draft
from dawnline.core.project.report import Report


def check_renames(drafts: Mapping[str, Draft], report: Report) -> None:
    """An old name must belong to no node, and only one node can take over its history."""
    names = {fold(name): name for name in drafts}
    renamed_to: dict[str, str] = {}
    for name, draft in drafts.items():
        old_name = draft.section.renamed_from
        if old_name is None:
            continue
        place = draft.written.place("renamed_from")
        first = renamed_to.setdefault(fold(old_name), name)
        if fold(old_name) in names:
            report.add(
                place,
                f"renamed_from: {old_name!r} is still a node of this project;"
                " deploy the rename first, then remove this key and use the old name again",
            )
        elif first != name:
            report.add(
                place, f"renamed_from: {first!r} is renamed from {old_name!r} too; only one node can be"
            )
