"""Keeps the old import working until its users ask the task kind for the facts."""

from dawnline.core.tasks.compare.facts import compare_facts

__all__ = ["compare_facts"]
