"""Reads and writes the edges between instances."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from sqlalchemy import Column, Connection, and_, bindparam, delete, or_, select, update

from dawnline.core.model.states import OPEN, SkipReason
from dawnline.core.scheduling.parents import SATISFIED_STATES, is_parent_satisfied
from dawnline.core.scheduling.planned_instances import EdgeKind
from dawnline.core.store.database import batches, insert_rows, is_among, rows_where_in
from dawnline.core.store.tables import EDGE, INSTANCE


class Edge(NamedTuple):
    """Joins a child instance to a parent that it waits for. Both are given by their keys."""

    child: int
    parent: int
    kind: EdgeKind
    optional: bool = False  # The child waits only if the parent is stored.
    unlinked: bool = False  # The child no longer waits for this parent.


_KINDS = {kind.value: kind for kind in EdgeKind}
_IS_SKIPPED_BY_CONDITION = INSTANCE.c.dry_run == SkipReason.CONDITION
# The edges that may block or skip their child. Most parents do neither, and the query leaves those out.
_MAY_BLOCK = (
    select(EDGE.c.child, EDGE.c.parent, INSTANCE.c.state, EDGE.c.optional)
    .outerjoin(INSTANCE, INSTANCE.c.key == EDGE.c.parent)
    .where(~EDGE.c.unlinked)
    .where(or_(INSTANCE.c.key.is_(None), INSTANCE.c.state.not_in(SATISFIED_STATES), _IS_SKIPPED_BY_CONDITION))
)


def _read_by(connection: Connection, column: Column[int], keys: Iterable[int]) -> list[Edge]:
    query = select(*(EDGE.c[name] for name in Edge._fields))
    return [
        Edge(child, parent, _KINDS[kind], optional, unlinked)
        for child, parent, kind, optional, unlinked in rows_where_in(connection, query, column, keys)
    ]


def to_parents(connection: Connection, children: Iterable[int]) -> list[Edge]:
    return _read_by(connection, EDGE.c.child, children)


def linked_parents(connection: Connection, children: Iterable[int]) -> list[tuple[int, int, str, int]]:
    """Return (child, parent, kind, optional) for each edge that is not unlinked.

    Plain rows are quicker than `Edge` objects, and a forecast reads a whole day's edges.
    """
    query = select(EDGE.c.child, EDGE.c.parent, EDGE.c.kind, EDGE.c.optional).where(~EDGE.c.unlinked)
    found: list[tuple[int, int, str, int]] = []
    query = query.where(is_among(connection.dialect.name, EDGE.c.child))
    for batch in batches(children):
        with connection.execute(query, {"among": batch}) as result:
            found += result.cursor.fetchall()
    return found


def to_children(connection: Connection, parents: Iterable[int]) -> list[Edge]:
    return _read_by(connection, EDGE.c.parent, parents)


def blockers(connection: Connection, children: Iterable[int]) -> dict[int, list[int]]:
    """Return the parents that each child still waits for. Children with none are left out."""
    found, _ = blockers_and_skips(connection, children)
    return found


def blockers_and_skips(
    connection: Connection, children: Iterable[int]
) -> tuple[dict[int, list[int]], set[int]]:
    """Return what `blockers` returns, and the children that have a parent which a condition skipped."""
    found: dict[int, list[int]] = {}
    below_skip = set()
    for child, parent, state, optional in rows_where_in(connection, _MAY_BLOCK, EDGE.c.child, children):
        if not is_parent_satisfied(state, optional=optional):
            found.setdefault(child, []).append(parent)
        elif state is not None:
            below_skip.add(child)
    return found, below_skip


def open_children(connection: Connection, parents: Iterable[int]) -> set[int]:
    query = select(EDGE.c.child, INSTANCE.c.state).join(INSTANCE, INSTANCE.c.key == EDGE.c.child)
    return {
        child for child, state in rows_where_in(connection, query, EDGE.c.parent, parents) if state in OPEN
    }


def add(connection: Connection, edges: Iterable[Edge]) -> None:
    # SQLite's driver takes a plain text or number much more quickly than an enum or a bool.
    rows = (
        (child, parent, str(kind), int(optional), int(unlinked))
        for child, parent, kind, optional, unlinked in edges
    )
    insert_rows(connection, EDGE, Edge._fields, rows)


def save(connection: Connection, edges: Collection[Edge]) -> None:
    if edges:
        is_same_edge = and_(EDGE.c.child == bindparam("of"), EDGE.c.parent == bindparam("to"))
        rows = [
            {"of": edge.child, "to": edge.parent, "optional": edge.optional, "unlinked": edge.unlinked}
            for edge in edges
        ]
        connection.execute(update(EDGE).where(is_same_edge), rows)


def remove_to_parents(connection: Connection, children: Iterable[int], kind: EdgeKind | None = None) -> None:
    statement = delete(EDGE) if kind is None else delete(EDGE).where(EDGE.c.kind == kind)
    for batch in batches(children):
        connection.execute(statement.where(EDGE.c.child.in_(batch)))


def remove_to_children(connection: Connection, parents: Iterable[int]) -> None:
    for batch in batches(parents):
        connection.execute(delete(EDGE).where(EDGE.c.parent.in_(batch)))
