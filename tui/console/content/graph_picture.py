"""Draws a neighbourhood as lines of text: its columns, their headings, and the lines between the boxes."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from itertools import pairwise
from typing import NamedTuple

from rich.cells import cell_len
from rich.text import Text

from dawnline.core.common.wording import count
from dawnline.core.workspace.graphs import Direction, Edge, Neighbourhood
from dawnline.tui.console.content.graph_boxes import KEY_PATH_STYLE, BoxFacts, box_lines, list_lines
from dawnline.tui.console.content.graph_layout import Fan, GraphLayout, Stack, is_plain
from dawnline.tui.console.content.instance_cells import duration_text
from dawnline.tui.console.widgets.lines import fit_to_width

HEADING_ROWS = 1
_GAPS = range(5, 10)  # the cells between two columns; the gap grows if there is room
_USUAL_BOX_WIDTH = 24
_NARROWEST_BOX = 8
_NAME_PADDING = 10  # A row of a list has borders, a sign and a count beside its name.
_MEASURED_NAMES = 300  # The width of a column depends on this many of its names.
# The sign for a cell of a vertical line, by the sides that it joins: up, down, left and right.
_JUNCTIONS = {
    "ud": "│",
    "dl": "╮",
    "dr": "╭",
    "ul": "╯",
    "ur": "╰",
    "udl": "┤",
    "udr": "├",
    "dlr": "┬",
    "ulr": "┴",
    "udlr": "┼",
}


class Stroke(NamedTuple):
    """Says how one kind of edge is drawn."""

    sign: str
    style: str
    meaning: str


_PLAIN = Stroke("─", "dim", "")
ON_KEY_PATH = Stroke("━", KEY_PATH_STYLE, "key path")
PREVIOUS_CYCLE = Stroke("╌", "dim", "previous cycle")
UNLINKED = Stroke("·", "dim", "unlinked")


class GraphPicture:
    """Holds the finished picture in `lines`. `strokes` has the kinds of edges that it shows."""

    def __init__(
        self,
        neighbourhood: Neighbourhood,
        layout: GraphLayout,
        width: int,
        *,
        key_path: Sequence[int],
        selected: int,
        marks: Collection[int],
        now: float,
    ) -> None:
        self._neighbourhood = neighbourhood
        self._on_path = set(key_path)
        self._path_edges = set(pairwise(key_path))
        self._undrawn_path_edges = set(self._path_edges)
        self._selected = selected
        self._marks = marks
        self._now = now
        self._rows = layout.rows
        self._columns = _columns(neighbourhood, width)
        self._pieces: dict[int, dict[int, Text]] = defaultdict(dict)  # by row, and then by first cell
        self._drawn_parents: Counter[int] = Counter()
        self._drawn_children: Counter[int] = Counter()
        self.strokes: set[Stroke] = set()
        self.has_undrawn_edges = False
        for fan in layout.fans:
            self._draw_fan(fan)
        for stack in layout.stacks:
            self._draw_stack(stack)
        heading_row = min(stack.top for stack in layout.stacks) - HEADING_ROWS
        for level in {stack.level for stack in layout.stacks}:
            self._draw_heading(level, heading_row)
        self.lines = [self._line(row) for row in range(-HEADING_ROWS, max(self._pieces) + 1)]

    def _line(self, row: int) -> Text:
        line = Text()
        end = 0
        for start, piece in sorted(self._pieces[row].items()):
            line.append(" " * (start - end)).append_text(piece)
            end = start + piece.cell_len
        return line

    def _draw_heading(self, level: int, row: int) -> None:
        size = len(self._neighbourhood.levels[level])
        headings = {-1: count(size, "parent"), 0: "", 1: "1 child" if size == 1 else f"{size:,} children"}
        heading = headings.get(level, f"{abs(level)} levels {'up' if level < 0 else 'down'}")
        column = self._columns[level]
        self._pieces[row][column.start] = fit_to_width(Text(f"  {heading}", "dim"), len(column))

    def _draw_stack(self, stack: Stack) -> None:
        column = self._columns[stack.level]
        boxes = [self._facts(key) for key in stack.keys]
        self.has_undrawn_edges |= any(each.more_parents or each.more_children for each in boxes)
        if stack.is_list:
            stored = self._neighbourhood.instances
            above = [stored.get(key) for key in stack.above]
            below = [stored.get(key) for key in stack.below]
            lines = list_lines(boxes, len(column), above=above, below=below, lists_parents=stack.level < 0)
        else:
            lines = [line for facts in boxes for line in box_lines(facts, len(column))]
        for row, line in enumerate(lines, stack.top):
            self._pieces[row][column.start] = line

    def _facts(self, key: int) -> BoxFacts:
        neighbourhood = self._neighbourhood
        instance = neighbourhood.instances.get(key)
        children = neighbourhood.edges_of(key, Direction.DOWN)
        parents = neighbourhood.edges_of(key, Direction.UP)
        node, _, moment = neighbourhood.ids[key].rpartition("@")
        day, _, time = moment.partition("T")
        if not time:  # The id of a triggered instance has the number of its run, and no time.
            time = moment
        elif f"@{day}T" not in neighbourhood.ids[neighbourhood.centre]:
            time = f"{day[len('YYYY-') :]} {time}"
        return BoxFacts(
            node=node,
            time=time,
            duration=duration_text(instance, self._now) if instance else "",
            instance=instance,
            is_awaited=any(not (edge.optional or edge.unlinked) for edge in children.values()),
            is_on_path=key in self._on_path,
            is_selected=key == self._selected,
            is_marked=key in self._marks,
            more_parents=max(0, len(parents) - self._drawn_parents[key]),
            more_children=max(0, len(children) - self._drawn_children[key]),
            hides_path_to_parent=any(child == key for _, child in self._undrawn_path_edges),
            hides_path_to_child=any(parent == key for parent, _ in self._undrawn_path_edges),
            has_line_to_child=self._drawn_children[key] > 0,
        )

    def _draw_fan(self, fan: Fan) -> None:
        """Draw an arm from each parent to one vertical line, and an arrow from that line to each child."""
        parents, children = (fan.inner, fan.outer) if fan.level > 0 else (fan.outer, fan.inner)
        self._drawn_children.update(dict.fromkeys(parents, len(children)))
        self._drawn_parents.update(dict.fromkeys(children, len(parents)))
        edges = [
            self._neighbourhood.edges_of(key, fan.direction)[end] for key in fan.inner for end in fan.outer
        ]
        self._undrawn_path_edges -= {(edge.parent, edge.child) for edge in edges}
        left_arms = self._arms(parents, [(edge.parent, edge) for edge in edges])
        right_arms = self._arms(children, [(edge.child, edge) for edge in edges])
        left_level = min(fan.level, fan.level - fan.direction)
        start = self._columns[left_level].stop
        stop = self._columns[left_level + 1].start
        lane = (start + stop - 1) // 2
        for row, stroke in left_arms.items():
            self._pieces[row][start] = Text(stroke.sign * (lane - start), stroke.style)
        for row, stroke in right_arms.items():
            self._pieces[row][lane + 1] = Text(stroke.sign * (stop - lane - 2) + "▸", stroke.style)
        self._draw_lane(lane, left_arms, right_arms)

    def _arms(self, keys: Sequence[int], edges: Sequence[tuple[int, Edge]]) -> dict[int, Stroke]:
        """Return the stroke on the row of each visible instance. One arm may stand for several edges."""
        strokes: dict[int, set[Stroke]] = {key: set() for key in keys if key in self._rows}
        for key, edge in edges:
            if key in strokes:
                strokes[key].add(self._stroke(edge))
        strongest_first = (ON_KEY_PATH, _PLAIN, PREVIOUS_CYCLE, UNLINKED)
        arms = {self._rows[key]: min(found, key=strongest_first.index) for key, found in strokes.items()}
        self.strokes.update(arms.values())
        return arms

    def _stroke(self, edge: Edge) -> Stroke:
        if edge.unlinked:
            return UNLINKED
        if (edge.parent, edge.child) in self._path_edges:
            return ON_KEY_PATH
        return _PLAIN if is_plain(edge) else PREVIOUS_CYCLE

    def _draw_lane(self, lane: int, left_arms: dict[int, Stroke], right_arms: dict[int, Stroke]) -> None:
        arms = [*left_arms.items(), *right_arms.items()]
        first = min(row for row, _ in arms)
        last = max(row for row, _ in arms)
        path_rows = [row for row, stroke in arms if stroke is ON_KEY_PATH]
        for row in range(first, last + 1):
            joins = {"u": row > first, "d": row < last, "l": row in left_arms, "r": row in right_arms}
            sides = "".join(side for side, is_joined in joins.items() if is_joined)
            sign = left_arms[row].sign if first == last else _JUNCTIONS[sides]
            is_on_path = path_rows and min(path_rows) <= row <= max(path_rows)
            self._pieces[row][lane] = Text(sign, KEY_PATH_STYLE if is_on_path else "dim")


def _columns(neighbourhood: Neighbourhood, width: int) -> dict[int, range]:
    """Return the cells of each level's column. If room is short, the widest columns shrink first."""
    widths = {}
    for level, keys in sorted(neighbourhood.levels.items()):
        names = (neighbourhood.ids[key].rpartition("@")[0] for key in keys[:_MEASURED_NAMES])
        widths[level] = min(width, max(_USUAL_BOX_WIDTH, max(map(cell_len, names)) + _NAME_PADDING))
    gap_count = len(widths) - 1
    room = width - 2  # One cell at each side stays empty.
    while sum(widths.values()) + gap_count * _GAPS[0] > room and max(widths.values()) > _NARROWEST_BOX:
        widths[max(widths, key=widths.__getitem__)] -= 1
    free = room - sum(widths.values())
    gap = max((gap for gap in _GAPS if gap * gap_count <= free), default=_GAPS[0])
    start = 1 + max(0, free - gap * gap_count) // 2
    columns = {}
    for level, column_width in widths.items():
        columns[level] = range(start, start + column_width)
        start += column_width + gap
    return columns
