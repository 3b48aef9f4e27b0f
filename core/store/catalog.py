"""The live definitions and their numbered versions."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

from pydantic import TypeAdapter
from sqlalchemy import Connection, bindparam, func, insert, select, update

from dawnline.core.dispatch.instance import split_key
from dawnline.core.errors import UsageError
from dawnline.core.planning.ids import instance_id
from dawnline.core.project.definitions import Node, Project, Settings
from dawnline.core.project.names import find_node, fold
from dawnline.core.store.tables import NODE, VERSION


class Entry(NamedTuple):
    """What is known of a node without parsing its definition."""

    number: int
    name: str
    workflow: str
    kind: str
    owner: str | None
    timezone: str
    live: bool
    paused: bool
    since: float
    definition: str


@dataclass(frozen=True, slots=True)
class Version:
    number: int
    created: float
    author: str
    message: str | None
    git_commit: str | None
    node_count: int
    git_modified: bool | None = None  # whether the files differed from that commit


@cache
def _node_json() -> TypeAdapter[Node]:
    return TypeAdapter(Node)


@cache
def _settings_json() -> TypeAdapter[Settings]:
    return TypeAdapter(Settings)


class _Definitions(dict[int, Node]):
    """Parses each definition when it is first asked for: most commands need a few of thousands."""

    def __init__(self, entries: Mapping[int, Entry]) -> None:
        self._entries = entries

    def __missing__(self, number: int) -> Node:
        node = self[number] = _node_json().validate_json(self._entries[number].definition)
        return node


class Catalog:
    """Every node ever deployed, by number. Version 0 means that nothing was."""

    def __init__(self, connection: Connection) -> None:
        rows = connection.execute(select(*(NODE.c[name] for name in Entry._fields)).order_by(NODE.c.number))
        self.entries = {entry.number: entry for entry in map(Entry._make, rows.all())}
        self.nodes: Mapping[int, Node] = _Definitions(self.entries)
        latest = select(VERSION.c.number, VERSION.c.settings).order_by(VERSION.c.number.desc()).limit(1)
        self.version: int
        self._settings: str
        self.version, self._settings = connection.execute(latest).first() or (0, '{"project": ""}')

    @cached_property
    def settings(self) -> Settings:
        return _settings_json().validate_json(self._settings)

    @cached_property
    def numbers(self) -> dict[str, int]:
        """Of the live nodes, by name."""
        return {entry.name: entry.number for entry in self.entries.values() if entry.live}

    @cached_property
    def project(self) -> Project:
        return Project(self.settings, {name: self.nodes[number] for name, number in self.numbers.items()})

    @cached_property
    def zones(self) -> set[str]:
        return {entry.timezone for entry in self.entries.values() if entry.live} or {self.settings.timezone}

    @cached_property
    def all_zones(self) -> set[str]:
        """Those of removed nodes too."""
        return {entry.timezone for entry in self.entries.values()}

    def find(self, text: str) -> Entry:
        """A node by a name as typed. Removed nodes are found too, as their instances remain."""
        by_name = {entry.name: entry for entry in self.entries.values()}
        return by_name.get(text) or by_name[find_node(by_name, text)]

    def find_live(self, text: str) -> Entry:
        entry = self.find(text)
        if not entry.live:
            raise UsageError(f"{entry.name} has been removed from the project")
        return entry

    def entries_in(self, project: Project) -> dict[str, Entry]:
        """Return the stored node that each node of another version continues. New nodes are left out."""
        known = {fold(entry.name): entry for entry in self.entries.values()}
        found = {name: known[fold(name)] for name in project.nodes if fold(name) in known}
        for name, node in project.nodes.items():
            earlier = known.get(fold(node.renamed_from or ""))
            if earlier and (name not in found or (earlier.live and not found[name].live)):
                found[name] = earlier
        # A rollback, or a revert of the files, undoes a rename.
        unmatched = {fold(name): name for name in project.nodes if name not in found}
        for number in set(self.numbers.values()) - {entry.number for entry in found.values()}:
            if old_name := unmatched.get(fold(self.nodes[number].renamed_from or "")):
                found[old_name] = self.entries[number]
        return found

    def renames_in(self, project: Project) -> dict[str, str]:
        """Return the new name of each live node that has another name in that version."""
        entries = self.entries_in(project).items()
        return {entry.name: name for name, entry in entries if entry.live and entry.name != name}

    def id_of(self, key: int) -> str:
        number, scheduled = split_key(key)
        entry = self.entries[number]
        return instance_id(entry.name, scheduled, entry.timezone)


def write_version(
    connection: Connection,
    old: Catalog,
    project: Project,
    files: Mapping[str, Sequence[int]],
    version: Version,
) -> None:
    """Make a project the live one. A node keeps its number, and so its history, for good."""
    texts = {name: _node_json().dump_json(node).decode() for name, node in project.nodes.items()}
    connection.execute(
        insert(VERSION).values(
            **{name: getattr(version, name) for name in Version.__slots__},
            settings=_settings_json().dump_json(project.settings).decode(),
            files=json.dumps(files),
            nodes=f"[{','.join(texts.values())}]",
        )
    )
    continued = old.entries_in(project)
    _free_names(connection, old, continued)
    added: list[dict[str, object]] = []
    kept: list[dict[str, object]] = []
    for name, node in project.nodes.items():
        row: dict[str, object] = {
            **{column: getattr(node, column) for column in ("name", "workflow", "kind", "owner", "timezone")},
            "folded": fold(name),
            "live": True,
            "paused": node.paused,
            "since": version.created,
            "definition": texts[name],
        }
        if (entry := continued.get(name)) is None:
            added.append({**row, "number": len(old.entries) + len(added) + 1})
            continue
        if entry.live:
            before = old.nodes[entry.number]
            if before.paused == node.paused:  # `pause` and `resume` stand until the file says otherwise
                row["paused"] = entry.paused
            if not before.schedule.manual:
                row["since"] = entry.since
        kept.append({**row, "kept": entry.number})
    connection.execute(update(NODE).values(live=False))
    if kept:
        connection.execute(update(NODE).where(NODE.c.number == bindparam("kept")), kept)
    if added:
        connection.execute(insert(NODE), added)


def _free_names(connection: Connection, old: Catalog, continued: Mapping[str, Entry]) -> None:
    """A renamed node may take the name of a removed one, which is then known as `name~number`."""
    owners = {fold(name): entry.number for name, entry in continued.items()}
    for entry in old.entries.values():
        if owners.get(fold(entry.name), entry.number) != entry.number:
            name = f"{entry.name}~{entry.number}"
            connection.execute(
                update(NODE).where(NODE.c.number == entry.number).values(name=name, folded=fold(name))
            )


def set_paused(connection: Connection, number: int, paused: bool) -> None:
    connection.execute(update(NODE).where(NODE.c.number == number).values(paused=paused))


def set_since(connection: Connection, numbers: Collection[int], since: float) -> None:
    statement = update(NODE).where(NODE.c.number == bindparam("of")).values(since=since)
    connection.execute(statement, [{"of": number} for number in numbers])


def live_version(connection: Connection) -> int:
    return connection.execute(select(func.max(VERSION.c.number))).scalar() or 0


def read_versions(connection: Connection) -> list[Version]:
    columns = (VERSION.c[name] for name in Version.__slots__)
    return [Version(*row) for row in connection.execute(select(*columns).order_by(VERSION.c.number))]


def read_project(connection: Connection, version: int) -> Project | None:
    query = select(VERSION.c.settings, VERSION.c.nodes).where(VERSION.c.number == version)
    if (row := connection.execute(query).first()) is None:
        return None
    nodes = TypeAdapter(list[Node]).validate_json(row.nodes)
    return Project(_settings_json().validate_json(row.settings), {node.name: node for node in nodes})


def read_files(connection: Connection, version: int) -> dict[str, tuple[int, ...]]:
    text = connection.execute(select(VERSION.c.files).where(VERSION.c.number == version)).scalar_one()
    return {name: tuple(marks) for name, marks in json.loads(text).items()}


def write_files(connection: Connection, version: int, files: Mapping[str, Sequence[int]]) -> None:
    connection.execute(update(VERSION).where(VERSION.c.number == version).values(files=json.dumps(files)))
