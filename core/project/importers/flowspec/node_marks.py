"""What makes a node of an export the same as one that was imported before."""

from collections.abc import Sequence

from dawnline.core.project.importers.credentials import Credentials, is_secret
from dawnline.core.project.importers.flowspec.attempts import attempt_keys
from dawnline.core.project.importers.flowspec.code_files import Code
from dawnline.core.project.importers.flowspec.code_secrets import conceal_code
from dawnline.core.project.importers.flowspec.edges import Edge, outputs_of
from dawnline.core.project.importers.flowspec.outline import SpecNode
from dawnline.core.project.importers.flowspec.triggers import recurrence_of, schedule_keys, zone_of
from dawnline.core.project.importers.marks import Mark, mark_of

_SHORTEST_UNIQUE_ID = 8  # DataWorks gives long ones; a person writes 1, or the name


def node_mark(node: SpecNode, code: Code, edges: Sequence[Edge], project: str) -> Mark:
    """It holds no secret, since a weak one could be guessed from its hash."""
    script, workflow = node.fields.part("script"), node.workflow
    values = [(each.text("name"), each.text("value")) for each in script.parts("parameters", "variable")]
    content = (
        # A file's name says something only of a node that has nothing else to tell it by.
        workflow.name if workflow.is_named or (workflow.fields and not code.text) else "",
        (node.id, node.name, script.part("runtime").word("command")),
        conceal_code(code.text, "", Credentials()).split(),
        schedule_keys(node, zone_of(node) or "UTC", _ignore) | attempt_keys(node.settings, _ignore),
        (recurrence_of(node), node.settings.part("datasource").text("name"), outputs_of(node, project)),
        [value for value in values if not is_secret(*value)],
        [(edge.type, edge.node, edge.output) for edge in edges],
    )
    traits: list[object] = [(workflow.name, node.name)]
    if node.id not in ("", node.name):
        is_unique = len(node.id) >= _SHORTEST_UNIQUE_ID and any(map(str.isdigit, node.id))
        traits.append([node.id] if is_unique else [node.id, node.name, "id"])
    return mark_of(content, *traits)


def _ignore(warning: str) -> None:
    """It is given when the node is written."""
