"""Declares columns briefly, for migrations. Released migrations use these functions, so never change them."""

from typing import Any

from sqlalchemy import Column


def key(name: str, kind: Any, *, counted: bool = False) -> Column[Any]:
    """Return a primary key column. With `counted`, the database numbers the rows itself."""
    return Column(name, kind, primary_key=True, autoincrement=counted)


def required(**kinds: Any) -> list[Column[Any]]:
    return [Column(name, kind, nullable=False) for name, kind in kinds.items()]


def optional(**kinds: Any) -> list[Column[Any]]:
    return [Column(name, kind) for name, kind in kinds.items()]
