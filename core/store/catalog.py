"""Reads and writes the live definitions and their numbered versions."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

from pydantic import TypeAdapter
from sqlalchemy import Connection, bindparam, func, insert, select, update

from dawnline.core.common.errors import UsageError
from dawnline.core.common.names import find_node, fold
from dawnline.core.interfaces.node_json import node_from_json, node_to_json, nodes_from_json
from dawnline.core.model.definitions import Node, Owner, Project, Settings
from dawnline.core.model.ids import instance_id, item_id, triggered_id
from dawnline.core.model.instance import Instance
from dawnline.core.model.instance_keys import is_scheduled_key, node_number_of, run_of, split_key
from dawnline.core.store.tables import NODE, VERSION


class NodeEntry(NamedTuple):
    """Holds what is known of a node without parsing its definition."""

    number: int
    name: str
    workflow: str
    kind: str
    owner: str | None
    timezone: str
    live: bool  # False if a deploy has removed the node
    paused: bool
    since: float  # when it was deployed as a new node
    definition: str  # JSON


@dataclass(frozen=True, slots=True)
class Version:
    """The record of one deploy."""

    number: int
    created: float
    author: str
    message: str | None
    git_commit: str | None
    node_count: int
    git_modified: bool | None = None  # whether the files differed from that commit


@cache
def _settings_json() -> TypeAdapter[Settings]:
    return TypeAdapter(Settings)


class _LazyNodes(dict[int, Node]):
    """Parses each definition when it is first asked for: most commands need only a few of the nodes."""

    def __init__(self, entries: Mapping[int, NodeEntry]) -> None:
        self._entries = entries

    def __missing__(self, number: int) -> Node:
        node = self[number] = node_from_json(self._entries[number].definition)
        return node


class Catalog:
    """Holds every node that was ever deployed, by number. Version 0 means that nothing is deployed."""

    def __init__(self, connection: Connection) -> None:
        rows = connection.execute(
            select(*(NODE.c[name] for name in NodeEntry._fields)).order_by(NODE.c.number)
        )
        self.entries = {entry.number: entry for entry in map(NodeEntry._make, rows.all())}
        self.nodes: Mapping[int, Node] = _LazyNodes(self.entries)
        latest = select(VERSION.c.number, VERSION.c.settings).order_by(VERSION.c.number.desc()).limit(1)
        self.version: int
        self._settings: str
        self.version, self._settings = connection.execute(latest).first() or (0, '{"project": ""}')

    @cached_property
    def settings(self) -> Settings:
        return _settings_json().validate_json(self._settings)

    @cached_property
    def numbers(self) -> dict[str, int]:
        """The number of each live node, by its name."""
        return {entry.name: entry.number for entry in self.entries.values() if entry.live}

    @cached_property
    def project(self) -> Project:
        return Project(self.settings, {name: self.nodes[number] for name, number in self.numbers.items()})

    @cached_property
    def zones(self) -> set[str]:
        """The time zones of the live nodes, or the project's zone if there are no nodes."""
        return {entry.timezone for entry in self.entries.values() if entry.live} or {self.settings.timezone}

    @cached_property
    def all_zones(self) -> set[str]:
        """The time zones of all nodes, including removed ones."""
        return {entry.timezone for entry in self.entries.values()}

    @cached_property
    def _owners(self) -> dict[str, Owner]:
        return {fold(name): owner for name, owner in self.settings.owners.items()}

    def owner_of(self, node_number: int) -> Owner | None:
        """Return the entry of `owners` for the node's owner, if there is one."""
        return self._owners.get(fold(self.entries[node_number].owner or ""))

    def find(self, text: str) -> NodeEntry:
        """Return the node with a name that a person typed. Removed nodes count, as their instances remain."""
        by_name = {entry.name: entry for entry in self.entries.values()}
        return by_name.get(text) or by_name[find_node(by_name, text)]

    def find_live(self, text: str) -> NodeEntry:
        entry = self.find(text)
        if not entry.live:
            raise UsageError(f"{entry.name} has been removed from the project")
        return entry

    def entries_in(self, project: Project) -> dict[str, NodeEntry]:
        """Match the nodes of another version to stored nodes, following renames. New nodes are left out."""
        stored = {fold(entry.name): entry for entry in self.entries.values()}
        continued = {name: stored[fold(name)] for name in project.nodes if fold(name) in stored}
        for name, node in project.nodes.items():
            earlier = stored.get(fold(node.renamed_from or ""))
            # A stored node with the same name wins, unless it was removed and the earlier node is live.
            if earlier and (name not in continued or (earlier.live and not continued[name].live)):
                continued[name] = earlier
        # A rollback, or a revert of the files, undoes a rename.
        unmatched_names = {fold(name): name for name in project.nodes if name not in continued}
        unmatched_numbers = set(self.numbers.values()) - {entry.number for entry in continued.values()}
        for number in unmatched_numbers:
            if old_name := unmatched_names.get(fold(self.nodes[number].renamed_from or "")):
                continued[old_name] = self.entries[number]
        return continued

    def renames_in(self, project: Project) -> dict[str, str]:
        """Return the new name of each live node that has another name in that version."""
        entries = self.entries_in(project).items()
        return {entry.name: name for name, entry in entries if entry.live and entry.name != name}

    def id_of(self, key: int) -> str:
        """Return the instance id that people see, such as `load@2026-03-10T01:00`."""
        entry = self.entries[node_number_of(key)]
        if is_scheduled_key(key):
            return instance_id(entry.name, split_key(key)[1], entry.timezone)
        run = run_of(key)
        # An item's key does not say which item it is. `id_of_instance` gives its id.
        return f"an item of {entry.name}" if run is None else triggered_id(entry.name, run)

    def id_of_instance(self, instance: Instance) -> str:
        if instance.loop is None:
            return self.id_of(instance.key)
        return item_id(self.id_of(instance.loop), instance.item or "")


def write_version(
    connection: Connection,
    old: Catalog,
    project: Project,
    files: Mapping[str, Sequence[int]],
    version: Version,
) -> None:
    """Make a project the live one. A node keeps its number, and so its history, permanently."""
    texts = {name: node_to_json(node) for name, node in project.nodes.items()}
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
        entry = continued.get(name)
        if entry is None:
            added.append({**row, "number": len(old.entries) + len(added) + 1})
            continue
        if entry.live:
            before = old.nodes[entry.number]
            if before.paused == node.paused:  # `pause` and `resume` last until the file's value changes.
                row["paused"] = entry.paused
            if not before.schedule.manual:  # A node that had no schedule counts as new.
                row["since"] = entry.since
        kept.append({**row, "kept": entry.number})
    connection.execute(update(NODE).values(live=False))
    if kept:
        connection.execute(update(NODE).where(NODE.c.number == bindparam("kept")), kept)
    if added:
        connection.execute(insert(NODE), added)


def _free_names(connection: Connection, old: Catalog, continued: Mapping[str, NodeEntry]) -> None:
    """Rename a removed node to `name~number` if a renamed node takes its name."""
    owners = {fold(name): entry.number for name, entry in continued.items()}
    for entry in old.entries.values():
        new_owner = owners.get(fold(entry.name))
        if new_owner is not None and new_owner != entry.number:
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
    row = connection.execute(query).first()
    if row is None:
        return None
    nodes = nodes_from_json(row.nodes)
    return Project(_settings_json().validate_json(row.settings), {node.name: node for node in nodes})


def read_files(connection: Connection, version: int) -> dict[str, tuple[int, ...]]:
    """Return the size and the modification time of each project file that the version was read from."""
    text = connection.execute(select(VERSION.c.files).where(VERSION.c.number == version)).scalar_one()
    return {name: tuple(size_and_time) for name, size_and_time in json.loads(text).items()}


def write_settings(connection: Connection, version: int, settings: Settings) -> None:
    """Store a version's settings again, as this release writes them. They must mean the same."""
    text = _settings_json().dump_json(settings).decode()
    connection.execute(update(VERSION).where(VERSION.c.number == version).values(settings=text))


def write_files(connection: Connection, version: int, files: Mapping[str, Sequence[int]]) -> None:
    connection.execute(update(VERSION).where(VERSION.c.number == version).values(files=json.dumps(files)))
