"""The picture of random graphs: it fits, nothing overlaps, and no line is invented."""

import random

import pytest

from dawnline.core.scheduling.planned_instances import EdgeKind
from dawnline.core.workspace.graphs import Direction, Edge, Neighbourhood
from dawnline.tui.console.content.graph_layout import lay_out_graph
from dawnline.tui.console.content.graph_picture import HEADING_ROWS, GraphPicture


def random_neighbourhood(chance, depth):
    found = Neighbourhood(0, levels={0: [0]})
    keys = [0]
    edges = []
    for direction in Direction:
        for distance in range(1, depth + 1):
            inner = found.levels[direction * (distance - 1)]
            level = list(range(len(keys), len(keys) + chance.choice([1, 1, 2, 3, 5, 30])))
            found.levels[direction * distance] = level
            keys += level
            for key in level:
                for other in chance.sample(inner, min(len(inner), chance.choice([1, 2, 3]))):
                    child, parent = (key, other) if direction is Direction.DOWN else (other, key)
                    edges.append(
                        Edge(child, parent, chance.choice([EdgeKind.SAME_CYCLE] * 5 + [EdgeKind.PREVIOUS]))
                    )
    for key in keys:
        found.ids[key] = f"{chance.choice(['a', '订单', 'long_' * 12])}{key}@2026-03-10T01:00"
        found.parents[key] = {edge.parent: edge for edge in edges if edge.child == key}
        found.children[key] = {edge.child: edge for edge in edges if edge.parent == key}
    return found


@pytest.mark.parametrize(("width", "height", "depth"), [(80, 15, 1), (160, 28, 2), (240, 60, 3)])
def test_random_graphs(width, height, depth):
    for seed in range(40):
        chance = random.Random(seed)
        found = random_neighbourhood(chance, depth)
        layout = lay_out_graph(found, height, chance.choice)
        drawn = [key for stack in layout.stacks for key in stack.keys]
        assert len(drawn) == len(set(drawn))
        assert [set(layout.column(side)) for side in Direction] == [
            set(found.levels[side]) for side in Direction
        ]
        used = set()
        for stack in layout.stacks:
            cells = {(stack.level, row) for row in range(stack.top, max(stack.rows.values()) + 2)}
            assert not cells & used, seed
            assert all(0 <= row < height for _, row in cells), seed
            used |= cells
        lanes = set()
        for fan in layout.fans:
            assert all(end in found.edges_of(key, fan.direction) for key in fan.inner for end in fan.outer), (
                seed
            )
            rows = [layout.rows[key] for key in (*fan.inner, *fan.outer) if key in drawn]
            cells = {(fan.level, row) for row in range(min(rows), max(rows) + 1)}
            assert not cells & lanes, seed
            lanes |= cells
        picture = GraphPicture(found, layout, width, key_path=[], selected=0, marks=(), now=0)
        assert len(picture.lines) <= height + HEADING_ROWS
        assert max(line.cell_len for line in picture.lines) < width, seed
