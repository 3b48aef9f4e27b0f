"""Computes a FlowSpec node's mark: the hashes by which a later import recognizes the same node."""

from collections.abc import Sequence

from dawnline.core.importers.credentials import Credentials, is_secret
from dawnline.core.importers.flowspec.code_files import Code
from dawnline.core.importers.flowspec.code_secrets import conceal_code
from dawnline.core.importers.flowspec.edges import SpecEdge, outputs_of
from dawnline.core.importers.flowspec.export_layout import SpecNode
from dawnline.core.importers.flowspec.retry_settings import attempt_keys
from dawnline.core.importers.flowspec.triggers import recurrence_of, schedule_keys, zone_of
from dawnline.core.importers.import_marks import ImportMark, mark_of

_SHORTEST_UNIQUE_ID = 8  # DataWorks generates long ids. A person writes 1, or the node's name.


def node_mark(
    node: SpecNode, code: Code, edges: Sequence[SpecEdge], project: str, definition: object = None
) -> ImportMark:
    """Return the node's mark. Secrets are left out, because a weak one could be guessed from its hash.

    `definition` is what a control node does, where its code does not say that.
    """
    script = node.fields.part("script")
    workflow = node.workflow
    parameters = [(each.text("name"), each.text("value")) for each in script.parts("parameters", "variable")]
    # A workflow name that was taken from the file's name counts only if the node has no code.
    uses_workflow_name = workflow.is_named or (workflow.fields and not code.text)
    content: tuple[object, ...] = (
        workflow.name if uses_workflow_name else "",
        (node.id, node.name, script.part("runtime").word("command")),
        conceal_code(code.text, "", Credentials()).split(),
        schedule_keys(node, zone_of(node) or "UTC", _ignore) | attempt_keys(node.settings, _ignore),
        (recurrence_of(node), node.settings.part("datasource").text("name"), outputs_of(node, project)),
        [(name, value) for name, value in parameters if not is_secret(name, value)],
        [(edge.type, edge.node, edge.output) for edge in edges],
    )
    if definition:
        content += (definition,)
    # In a later import, a node with the same workflow and name, or the same id, is a version of this one.
    identities: list[object] = [(workflow.name, node.name)]
    if node.id not in ("", node.name):
        is_unique = len(node.id) >= _SHORTEST_UNIQUE_ID and any(map(str.isdigit, node.id))
        identities.append([node.id] if is_unique else [node.id, node.name, "id"])
    return mark_of(content, *identities)


def _ignore(warning: str) -> None:
    """Drop the warning. It is given later, when the node is written."""
