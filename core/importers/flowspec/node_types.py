"""Maps each type of DataWorks node to a task kind."""

from typing import NamedTuple

from dawnline.core.importers.flowspec.datasources import connection_type
from dawnline.core.importers.flowspec.export_layout import SpecNode
from dawnline.core.interfaces.connector import CONNECTORS


class NodeType(NamedTuple):
    """Gives the task kind, the code's file extension and the connection type for a type of node."""

    task_kind: str | None  # None if Dawnline cannot run it
    extension: str | None = None
    connection_type: str = ""


VIRTUAL = NodeType("virtual")
UNKNOWN = NodeType(None)
_SHELL = NodeType("shell", ".sh")
_PYTHON = NodeType("python", ".py")
_BY_COMMAND = {
    **dict.fromkeys(("virtual", "virtualworkflow"), VIRTUAL),
    **dict.fromkeys(("dideshell", "shell", "bash", "sh"), _SHELL),
    **dict.fromkeys(("python", "python3"), _PYTHON),
    **dict.fromkeys(("checknode", "ftpcheck", "ossinspect"), NodeType("check")),
    **dict.fromkeys(("odpssql", "maxcomputesql"), NodeType("sql", ".sql", "maxcompute")),
    **dict.fromkeys(("mysql", "mariadb", "polardbmysql"), NodeType("sql", ".sql", "mysql")),
    **dict.fromkeys(
        ("postgresql", "polardbpostgresql", "adbforpostgresql", "hologressql", "hologresdevelop"),
        NodeType("sql", ".sql", "postgres"),
    ),
}
_BY_LANGUAGE = {
    **dict.fromkeys(("shell", "shellscript", "bash", "sh"), _SHELL),
    **dict.fromkeys(("python", "python3"), _PYTHON),
    **dict.fromkeys(("sql", "odps", "odpssql"), _BY_COMMAND["odpssql"]),
}


def type_of(node: SpecNode) -> NodeType:
    """Return the node's type.

    The language is used only if the node has no command. PyODPS is Python too, but needs its own runtime.
    """
    script = node.fields.part("script")
    if node.structure or node.container:
        return UNKNOWN
    if node.command:
        return _BY_COMMAND.get(node.command, UNKNOWN)
    return type_of_language(node, script.word("language")) if script else VIRTUAL


def type_of_language(node: SpecNode, language: str) -> NodeType:
    """Return the type of the node's code in this language. For SQL, its data source decides."""
    found = _BY_LANGUAGE.get(language, UNKNOWN)
    if node.command and language in ("python2", "py"):  # An assignment is usually in Python 2.
        found = _PYTHON
    if found.task_kind == "sql" and (source := node.settings.part("datasource").word("type")):
        kind = connection_type(source)
        return found._replace(connection_type=kind) if kind and CONNECTORS[kind].runs_sql else UNKNOWN
    return found


def why_not_runnable(node: SpecNode) -> str:
    if node.container:
        return f"it is a step of {node.container!r}, which Dawnline cannot run"
    script = node.fields.part("script")
    name = script.part("runtime").text("command") or node.structure or script.text("language")
    return f"Dawnline cannot run {name} nodes" if name else "its type and code are not in the export"
