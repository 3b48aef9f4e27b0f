"""Draws the boxes of the graph. Each function returns lines that are exactly as wide as asked."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from rich.text import Text

from dawnline.core.common.plain_text import one_line
from dawnline.core.workspace.views import InstanceView
from dawnline.tui.console.content.instance_cells import state_counts
from dawnline.tui.console.widgets.bar import first_fitting
from dawnline.tui.console.widgets.lines import fit_to_width, shorten_name
from dawnline.tui.formatting.states import glyph, look_of

KEY_PATH_STYLE = "bold magenta"
_SELECTED_STYLE = "reverse bold"


class BoxFacts(NamedTuple):
    """Holds what the picture says about one instance."""

    node: str
    time: str  # its scheduled time
    duration: str
    instance: InstanceView | None  # None if it is not stored
    is_awaited: bool  # whether a child waits for it even if it is not stored
    is_on_path: bool
    is_selected: bool
    is_marked: bool
    more_parents: int  # how many of its edges are not drawn
    more_children: int
    hides_path_to_parent: bool  # whether the key path goes along one of those edges
    hides_path_to_child: bool
    has_line_to_child: bool

    @property
    def look(self) -> tuple[str, str, str]:
        """Return the sign, the word and the style of its state."""
        if self.instance is None:
            return ("!", "missing", "bold red") if self.is_awaited else ("–", "absent", "dim")
        state = self.instance.shown_state
        if self.instance.frozen:
            return glyph(state), "frozen", "bold blue"
        sign, colour = look_of(self.instance)
        return sign, state.value, colour


class _Border(NamedTuple):
    top: str  # the left and the right corner
    bottom: str
    horizontal: str
    vertical: str
    port: str  # the right side, where a line leaves


_LIGHT = _Border("╭╮", "╰╯", "─", "│", "├")
_HEAVY = _Border("┏┓", "┗┛", "━", "┃", "┣")


def box_lines(facts: BoxFacts, width: int) -> list[Text]:
    """Return the three lines of one instance's box. On the key path, its border is heavy."""
    border = _HEAVY if facts.is_on_path else _LIGHT
    sign, word, colour = facts.look
    state = Text(f" {sign} {word} ", colour)
    if facts.is_on_path and colour == "dim":  # Its state has no colour that the border must keep.
        colour = KEY_PATH_STYLE
    duration = Text(f" {facts.duration} " if facts.duration else "", "dim")
    top = _border_line(border.top, border.horizontal, colour, width, left=state, right=duration)
    name = _selectable(fit_to_width(shorten_name(facts.node, width - 4), width - 4), facts)
    right_side = border.port if facts.has_line_to_child else border.vertical
    middle = Text.assemble((border.vertical, colour), name, (right_side, colour))
    bottom = _border_line(
        border.bottom,
        border.horizontal,
        colour,
        width,
        left=_undrawn_count(facts.more_parents, on_path=facts.hides_path_to_parent),
        centre=Text(f" {facts.time} ", "dim"),
        right=_undrawn_count(facts.more_children, on_path=facts.hides_path_to_child),
    )
    return [top, middle, bottom]


def list_lines(
    rows: Sequence[BoxFacts],
    width: int,
    *,
    above: Sequence[InstanceView | None],
    below: Sequence[InstanceView | None],
    lists_parents: bool,
) -> list[Text]:
    """Return one box with a row for each instance. Its borders count the instances that do not fit."""
    shows_times = len({each.node for each in rows}) < len(rows)  # A node's cycles differ only in their times.
    counts = [each.more_parents if lists_parents else each.more_children for each in rows]
    count_width = len(f"+{max(counts):,} ") if any(counts) else 0
    lines = [_more_line(_LIGHT.top, "↑", above, width)]
    for facts, more in zip(rows, counts, strict=True):
        sign, _, colour = facts.look
        time = Text(f" {facts.time}" if shows_times else "", "dim")
        more_text = fit_to_width(
            Text(f"+{more:,}" if more else "", "dim"), count_width, right=not lists_parents
        )
        name_width = max(1, width - 6 - count_width - time.cell_len)
        name = fit_to_width(shorten_name(Text(one_line(facts.node), colour), name_width), name_width)
        label = Text.assemble((f"{sign} ", colour), name, time)
        content = Text.assemble(more_text, label) if lists_parents else Text.assemble(label, more_text)
        border = _HEAVY if facts.is_on_path else _LIGHT
        side_style = KEY_PATH_STYLE if facts.is_on_path else "dim"
        right_side = border.port if facts.has_line_to_child else border.vertical
        inside = _selectable(fit_to_width(content, width - 4), facts)
        lines.append(Text.assemble((border.vertical, side_style), inside, (right_side, side_style)))
    return [*lines, _more_line(_LIGHT.bottom, "↓", below, width)]


def _undrawn_count(number: int, *, on_path: bool) -> Text:
    """Return the count of the edges that are not drawn. It is marked if the key path takes one of them."""
    return Text(f" +{number:,} " if number else "", f"reverse {KEY_PATH_STYLE}" if on_path else "")


def _selectable(content: Text, facts: BoxFacts) -> Text:
    """Add a cell at each end of a row. The first shows the mark of an instance that `Space` has selected."""
    line = Text.assemble("*" if facts.is_marked else " ", content, " ")
    return Text(line.plain, _SELECTED_STYLE) if facts.is_selected else line


def _more_line(corners: str, arrow: str, hidden: Sequence[InstanceView | None], width: int) -> Text:
    words = Text()
    if hidden:
        more = Text(f" {arrow} {len(hidden):,} more ")
        states = state_counts(Counter(each.shown_state for each in hidden if each))
        worst_state = states.split("  ")[0]
        words = first_fitting(
            width - 2, *(Text.assemble(more, " ", each, " ") for each in (states, worst_state)), more
        )
    return _border_line(corners, _LIGHT.horizontal, "dim", width, left=words)


def _border_line(
    corners: str,
    fill: str,
    colour: str,
    width: int,
    *,
    left: Text,
    centre: Text | None = None,
    right: Text | None = None,
) -> Text:
    """Return a top or bottom border with words in it. If they do not fit, the centre is left out first."""
    centre = centre or Text()
    right = right or Text()
    room = width - 2 - left.cell_len
    if centre.cell_len + right.cell_len > room:
        centre = Text()
    if right.cell_len > room:
        right = Text()
    free = max(0, room - centre.cell_len - right.cell_len)
    before = max(0, min(free, (width - 2 - centre.cell_len) // 2 - left.cell_len))
    inside = Text.assemble(left, (fill * before, colour), centre, (fill * (free - before), colour), right)
    return Text.assemble((corners[0], colour), fit_to_width(inside, width - 2), (corners[1], colour))
