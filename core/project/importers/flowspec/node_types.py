"""Which of our tasks each type of DataWorks node is."""

from typing import NamedTuple

from dawnline.core.project.connection_keys import CONNECTION_TYPES
from dawnline.core.project.importers.flowspec.datasources import connection_type
from dawnline.core.project.importers.flowspec.outline import SpecNode


class NodeType(NamedTuple):
    task: str | None  # None if Dawnline cannot run it
    extension: str | None = None
    connection: str = ""


VIRTUAL, UNKNOWN = NodeType("virtual"), NodeType(None)
_SHELL, _PYTHON = NodeType("shell", ".sh"), NodeType("python", ".py")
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
    """The language counts only where there is no command: PyODPS is Python too, but needs its own runtime."""
    script = node.fields.part("script")
    if node.structure or node.container:
        return UNKNOWN
    if command := script.part("runtime").word("command"):
        return _BY_COMMAND.get(command, UNKNOWN)
    found = _BY_LANGUAGE.get(script.word("language"), UNKNOWN) if script else VIRTUAL
    if found.task == "sql" and (source := node.settings.part("datasource").word("type")):
        kind = connection_type(source)
        return found._replace(connection=kind) if kind and CONNECTION_TYPES[kind].runs_sql else UNKNOWN
    return found


def why_not_runnable(node: SpecNode) -> str:
    if node.container:
        return f"it is a step of {node.container!r}, which Dawnline cannot run"
    script = node.fields.part("script")
    name = script.part("runtime").text("command") or node.structure or script.text("language")
    return f"Dawnline cannot run {name} nodes" if name else "its type and code are not in the export"
