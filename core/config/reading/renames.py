"""Checks the `renamed_from` key of each node."""

from collections.abc import Mapping

from dawnline.core.common.mistakes import Mistakes
from dawnline.core.common.names import fold
from dawnline.core.config.reading.workflow_file import NodeDraft


def check_renames(drafts: Mapping[str, NodeDraft], report: Mistakes) -> None:
    """Check that each old name is no longer in use, and that only one node is renamed from it."""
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
