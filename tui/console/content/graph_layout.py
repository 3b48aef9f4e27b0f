"""Decides on which row each instance of a neighbourhood is drawn. Each level is one column.

Lines never cross, because the picture grows outwards from the centre like a tree. An instance is drawn
once, joined to the first instance that leads to it. Instances that all lead to the same instances share
their lines, so a diamond keeps its shape.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from dawnline.core.scheduling.planned_instances import EdgeKind
from dawnline.core.workspace.graphs import Direction, Edge, Neighbourhood

BOX_HEIGHT = 3
_BORDER_ROWS = 2
# If boxes do not fit, the outermost instances become lists. These are the lengths that are tried, in turn.
_LIST_LENGTHS = (12, 6, 3, 2)

LeadChooser = Callable[[Sequence[int]], int]  # picks the instance that the user last visited, or the first


class Stack(NamedTuple):
    """Holds instances that are drawn one below the other: each in a box, or all in one list."""

    level: int
    top: int
    keys: Sequence[int]
    is_list: bool = False
    above: Sequence[int] = ()  # the instances that do not fit at the top of a list
    below: Sequence[int] = ()

    @property
    def rows(self) -> dict[int, int]:
        """Return the row of each instance's name."""
        step = 1 if self.is_list else BOX_HEIGHT
        return {key: self.top + 1 + index * step for index, key in enumerate(self.keys)}


class Fan(NamedTuple):
    """Joins every instance in `inner` to every instance in `outer`, which is further from the centre."""

    direction: Direction
    level: int  # the level of `outer`
    inner: Sequence[int]
    outer: Sequence[int]


@dataclass(slots=True)
class GraphLayout:
    """Holds the places of the boxes, and the lines between them."""

    stacks: list[Stack] = field(default_factory=list)
    fans: list[Fan] = field(default_factory=list)

    @property
    def rows(self) -> dict[int, int]:
        return {key: row for stack in self.stacks for key, row in stack.rows.items()}

    @property
    def height(self) -> int:
        """Return how many rows the boxes take, from the highest border to the lowest."""
        rows = self.rows.values()
        return max(rows) - min(rows) + BOX_HEIGHT

    def column(self, level: int) -> list[int]:
        """Return a level's instances from top to bottom, with those that do not fit."""
        stacks = (stack for stack in self.stacks if stack.level == level)
        return [key for stack in stacks for key in (*stack.above, *stack.keys, *stack.below)]


class _Group(NamedTuple):
    """Holds instances of one level that lead to the same instances of the next level."""

    keys: list[int]
    outer: list["_Group"]


def lay_out_graph(neighbourhood: Neighbourhood, height: int, choose_lead: LeadChooser) -> GraphLayout:
    middle = (height - 1) // 2
    layout = GraphLayout([Stack(0, middle - 1, [neighbourhood.centre])])
    for direction in Direction:
        side = _SideLayout(neighbourhood, direction, height, layout)
        if not side.place_all(middle):
            side.place_along_leads(middle, choose_lead)
    return layout


def is_plain(edge: Edge) -> bool:
    """Return whether the edge is drawn as a solid line."""
    return edge.kind is not EdgeKind.PREVIOUS and not edge.unlinked


class _SideLayout:
    """Places the parents' side or the children's side."""

    def __init__(
        self, neighbourhood: Neighbourhood, direction: Direction, height: int, layout: GraphLayout
    ) -> None:
        self._neighbourhood = neighbourhood
        self._direction = direction
        self._height = height
        self._layout = layout
        self._positions = {
            level: {key: position for position, key in enumerate(keys)}
            for level, keys in neighbourhood.levels.items()
        }
        self._list_length: int | None = None  # None means that every instance has a box.

    def place_all(self, middle: int) -> bool:
        """Place every branch, if they all fit. Return whether they did."""
        centre = self._neighbourhood.centre
        nearest = self._next_level(centre, 0)
        if len(nearest) * BOX_HEIGHT > self._height:
            return False
        groups = self._grouped(nearest, self._direction, set())
        for list_length in (None, *_LIST_LENGTHS):
            self._list_length = list_length
            if self._height_of(groups, self._direction) <= self._height:
                self._place([centre], groups, self._direction, middle)
                return True
        return False

    def place_along_leads(self, middle: int, choose_lead: LeadChooser) -> None:
        """Give each level the whole height, and continue from only one of its instances."""
        lead = self._neighbourhood.centre
        level = 0
        while keys := self._next_level(lead, level):
            level += self._direction
            self._layout.fans.append(Fan(self._direction, level, [lead], keys))
            lead = choose_lead(keys)
            if len(keys) * BOX_HEIGHT <= self._height:
                stack = Stack(level, self._top(middle, len(keys) * BOX_HEIGHT), keys)
            else:
                length = min(len(keys), self._height - _BORDER_ROWS)
                first = max(0, min(keys.index(lead) - length // 2, len(keys) - length))
                stack = _list_stack(level, self._top(middle, length + _BORDER_ROWS), keys, first, length)
            self._layout.stacks.append(stack)
            middle = stack.rows[lead]

    def _next_level(self, key: int, level: int) -> list[int]:
        positions = self._positions.get(level + self._direction, {})
        ends = self._neighbourhood.edges_of(key, self._direction)
        return sorted((end for end in ends if end in positions), key=positions.__getitem__)

    def _grouped(self, keys: Sequence[int], level: int, placed: set[int]) -> list[_Group]:
        """Group the instances by what they lead to. `placed` has the instances that other groups lead to."""
        members: dict[tuple[int, ...], list[int]] = {}
        ends_of: dict[int, list[int]] = {}
        for key in keys:
            ends = ends_of[key] = [end for end in self._next_level(key, level) if end not in placed]
            edges = self._neighbourhood.edges_of(key, self._direction)
            can_share = ends and all(is_plain(edges[end]) for end in ends)
            members.setdefault(tuple(ends) if can_share else (key,), []).append(key)
        groups = []
        for group_keys in members.values():
            ends = [end for end in ends_of[group_keys[0]] if end not in placed]
            placed.update(ends)
            groups.append(_Group(group_keys, self._grouped(ends, level + self._direction, placed)))
        return groups

    def _length_as_list(self, groups: Sequence[_Group], level: int) -> int | None:
        """Return how many rows these groups get as one list, or None if they are drawn as boxes."""
        size = sum(len(group.keys) for group in groups)
        if self._list_length is None or level == self._direction or size < 2:
            return None
        return None if any(group.outer for group in groups) else min(size, self._list_length)

    def _height_of(self, groups: Sequence[_Group], level: int) -> int:
        if length := self._length_as_list(groups, level):
            return length + _BORDER_ROWS
        return sum(self._band_height(group, level) for group in groups)

    def _band_height(self, group: _Group, level: int) -> int:
        """Return how many rows a group needs, with all that it leads to."""
        return max(len(group.keys) * BOX_HEIGHT, self._height_of(group.outer, level + self._direction))

    def _place(self, inner: Sequence[int], groups: Sequence[_Group], level: int, middle: int) -> None:
        if not groups:
            return
        keys = [key for group in groups for key in group.keys]
        self._layout.fans.append(Fan(self._direction, level, inner, keys))
        top = self._top(middle, self._height_of(groups, level))
        if length := self._length_as_list(groups, level):
            self._layout.stacks.append(_list_stack(level, top, keys, 0, length))
            return
        for group in groups:
            band_height = self._band_height(group, level)
            band_middle = top + (band_height - 1) // 2
            group_top = self._top(band_middle, len(group.keys) * BOX_HEIGHT)
            self._layout.stacks.append(Stack(level, group_top, group.keys))
            self._place(group.keys, group.outer, level + self._direction, band_middle)
            top += band_height

    def _top(self, middle: int, height: int) -> int:
        """Return the first row of something that is centred on `middle`, as far as the screen allows."""
        return max(0, min(middle - (height - 1) // 2, self._height - height))


def _list_stack(level: int, top: int, keys: Sequence[int], first: int, length: int) -> Stack:
    end = first + length
    return Stack(level, top, keys[first:end], is_list=True, above=keys[:first], below=keys[end:])
