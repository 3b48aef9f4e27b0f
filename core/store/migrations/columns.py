"""Gives short ways to write columns. Released migrations use them, so what they give must never change."""

from typing import Any

from sqlalchemy import Column


def key(name: str, kind: Any, *, counted: bool = False) -> Column[Any]:
    return Column(name, kind, primary_key=True, autoincrement=counted)


def required(**kinds: Any) -> list[Column[Any]]:
    return [Column(name, kind, nullable=False) for name, kind in kinds.items()]


def optional(**kinds: Any) -> list[Column[Any]]:
    return [Column(name, kind) for name, kind in kinds.items()]
