"""Decides whether a node of an export is the same as a node that was imported before."""

from collections.abc import Sequence

from dawnline.core.importers.credentials import Credentials, is_secret
from dawnline.core.importers.flowspec.code_files import Code
from dawnline.core.importers.flowspec.code_secrets import conceal_code
from dawnline.core.importers.flowspec.edges import SpecEdge, outputs_of
from dawnline.core.importers.flowspec.export_layout import SpecNode
from dawnline.core.importers.flowspec.retry_settings import attempt_keys
from dawnline.core.importers.flowspec.triggers import recurrence_of, schedule_keys, zone_of
from dawnline.core.importers.source_comments import SourceComment, mark_of

_SHORTEST_UNIQUE_ID = 8  # DataWorks generates long ids. A person writes 1, or the node's name.


def node_mark(node: SpecNode, code: Code, edges: Sequence[SpecEdge], project: str) -> SourceComment:
    """Return the node's mark. Secrets are left out, because a weak one could be guessed from its hash."""
    script = node.fields.part("script")
    workflow = node.workflow
    values = [(each.text("name"), each.text("value")) for each in script.parts("parameters", "variable")]
    content = (
        # A workflow name that was taken from the file's name counts only if the node has no code.
        workflow.name if workflow.is_named or (workflow.fields and not code.text) else "",
        (node.id, node.name, script.part("runtime").word("command")),
        conceal_code(code.text, "", Credentials()).split(),
        schedule_keys(node, zone_of(node) or "UTC", _ignore) | attempt_keys(node.settings, _ignore),
        (recurrence_of(node), node.settings.part("datasource").text("name"), outputs_of(node, project)),
        [value for value in values if not is_secret(*value)],
        [(edge.type, edge.node, edge.output) for edge in edges],
    )
    # A later import takes a node with the same workflow and name, or the same id, for a changed version.
    traits: list[object] = [(workflow.name, node.name)]
    if node.id not in ("", node.name):
        is_unique = len(node.id) >= _SHORTEST_UNIQUE_ID and any(map(str.isdigit, node.id))
        traits.append([node.id] if is_unique else [node.id, node.name, "id"])
    return mark_of(content, *traits)


def _ignore(warning: str) -> None:
    """Drop the warning. It is given later, when the node is written."""
