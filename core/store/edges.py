"""Reading and writing the edges between instances."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from sqlalchemy import Column, Connection, and_, bindparam, delete, insert, or_, select, update

from dawnline.core.dispatch.states import OPEN, State
from dawnline.core.planning.instances import EdgeKind
from dawnline.core.store.database import batches, rows_among
from dawnline.core.store.prepared import Prepared
from dawnline.core.store.tables import EDGE, INSTANCE


class Edge(NamedTuple):
    child: int
    parent: int
    kind: EdgeKind
    optional: bool = False
    unlinked: bool = False


_KINDS = {kind.value: kind for kind in EdgeKind}
_INSERT = Prepared(insert(EDGE))
_BLOCKING = (
    select(EDGE.c.child, EDGE.c.parent)
    .outerjoin(INSTANCE, INSTANCE.c.key == EDGE.c.parent)
    .where(~EDGE.c.unlinked)
    .where(or_(INSTANCE.c.state != State.SUCCEEDED, and_(INSTANCE.c.key.is_(None), ~EDGE.c.optional)))
)


def _read(connection: Connection, end: Column[int], keys: Iterable[int]) -> list[Edge]:
    query = select(*(EDGE.c[name] for name in Edge._fields))
    return [
        Edge(child, parent, _KINDS[kind], optional, unlinked)
        for child, parent, kind, optional, unlinked in rows_among(connection, query, end, keys)
    ]


def to_parents(connection: Connection, children: Iterable[int]) -> list[Edge]:
    return _read(connection, EDGE.c.child, children)


def linked_parents(connection: Connection, children: Iterable[int]) -> list[tuple[int, int, str, int]]:
    """Child, parent, kind and whether it is optional. Plain rows, as a forecast reads a whole day's."""
    query = select(EDGE.c.child, EDGE.c.parent, EDGE.c.kind, EDGE.c.optional).where(~EDGE.c.unlinked)
    found: list[tuple[int, int, str, int]] = []
    query = query.where(EDGE.c.child.in_(bindparam("among", expanding=True)))
    for batch in batches(children):
        with connection.execute(query, {"among": batch}) as result:
            found += result.cursor.fetchall()
    return found


def to_children(connection: Connection, parents: Iterable[int]) -> list[Edge]:
    return _read(connection, EDGE.c.parent, parents)


def blockers(connection: Connection, children: Iterable[int]) -> dict[int, list[int]]:
    """The parents that each of these still waits for. Those with none are left out."""
    found: dict[int, list[int]] = {}
    for child, parent in rows_among(connection, _BLOCKING, EDGE.c.child, children):
        found.setdefault(child, []).append(parent)
    return found


def open_children(connection: Connection, parents: Iterable[int]) -> set[int]:
    query = select(EDGE.c.child, INSTANCE.c.state).join(INSTANCE, INSTANCE.c.key == EDGE.c.child)
    return {child for child, state in rows_among(connection, query, EDGE.c.parent, parents) if state in OPEN}


def add(connection: Connection, edges: Iterable[Edge]) -> None:
    for batch in batches(edges):
        _INSERT.run(connection, [edge._asdict() for edge in batch])


def save(connection: Connection, edges: Collection[Edge]) -> None:
    if edges:
        same = and_(EDGE.c.child == bindparam("of"), EDGE.c.parent == bindparam("to"))
        rows = [
            {"of": e.child, "to": e.parent, "optional": e.optional, "unlinked": e.unlinked} for e in edges
        ]
        connection.execute(update(EDGE).where(same), rows)


def remove_to_parents(connection: Connection, children: Iterable[int], kind: EdgeKind | None = None) -> None:
    statement = delete(EDGE) if kind is None else delete(EDGE).where(EDGE.c.kind == kind)
    for batch in batches(children):
        connection.execute(statement.where(EDGE.c.child.in_(batch)))


def remove_to_children(connection: Connection, parents: Iterable[int]) -> None:
    for batch in batches(parents):
        connection.execute(delete(EDGE).where(EDGE.c.parent.in_(batch)))
