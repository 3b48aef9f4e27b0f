"""Redraws the manual's pictures from the real demo, and from a night with an outage: `make pictures`."""

import asyncio
import os
import sys
import unicodedata
from html import escape
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from unittest.mock import patch

from dawnline.core.workspace.demo import open_demo
from dawnline.tui.console.app import ConsoleApp
from tests.projects import Night
from tests.tui.desk import Desk, desk_at
from tests.tui.outages import outage

WIDTH, HEIGHT, MARGIN = 9, 20, 16  # of a cell and around them all, in pixels
PAPER, INK = "#14171f", "#dde1ea"
COLOURS = ["#14171f", "#f2707a", "#7fcf8e", "#f0c060", "#6ea8fe", "#c792ea", "#5cc4dc", "#dde1ea"]
FONTS = "ui-monospace, 'SF Mono', Menlo, Consolas, 'DejaVu Sans Mono', monospace"
SHADES = {"█": 1, "▒": 0.42, "░": 0.3}
LOW_BLOCKS = "▁▂▃▄▅▆▇"
LEFT_BLOCKS = "▏▎▍▌▋▊▉"
ARMS = {  # These words of a line's Unicode name say to which edges of the cell it leads.
    "UP": [(0, -1)],
    "DOWN": [(0, 1)],
    "LEFT": [(-1, 0)],
    "RIGHT": [(1, 0)],
    "VERTICAL": [(0, -1), (0, 1)],
    "HORIZONTAL": [(-1, 0), (1, 0)],
}


def picture(strips, title):
    """Every character has its own place, and bars and lines are shapes, so that no font can misalign it."""
    width, height = strips[0].cell_length * WIDTH + 2 * MARGIN, len(strips) * HEIGHT + 2 * MARGIN
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" '
        f'height="{height}" role="img" font-family="{FONTS}" font-size="15">',
        f"<title>{escape(title)}</title>",
        f'<rect width="{width}" height="{height}" rx="8" fill="{PAPER}"/>',
    ]
    for row, strip in enumerate(strips):
        x = MARGIN
        for segment in strip:
            parts += _segment(segment, x, MARGIN + row * HEIGHT)
            x += segment.cell_length * WIDTH
    return "\n".join([*parts, "</svg>\n"])


def _segment(segment, x, y):
    style = segment.style
    colour = _colour(style.color)
    strength = 0.55 if style.dim else 1
    if style.reverse:
        yield _box(x, y, segment.cell_length * WIDTH, HEIGHT, colour, 1)
        colour = PAPER
    if style.underline:
        yield _box(x, y + HEIGHT - 2, segment.cell_length * WIDTH, 1, colour, strength)
    for shape, run in groupby(segment.text, lambda each: each if _is_shape(each) else ""):
        text = "".join(run)
        if not shape:
            letters = (f'<tspan x="{x + at * WIDTH}">{escape(each)}</tspan>' for at, each in enumerate(text))
            look = ' font-weight="bold"' if style.bold else ""
            if style.dim:
                look += f' opacity="{strength}"'
            yield f'<text y="{y + 15}" fill="{colour}"{look}>{"".join(letters)}</text>'
        elif shape != " ":
            yield from _shapes(shape, len(text), x, y, colour, strength)
        x += len(text) * WIDTH


def _is_shape(character):
    is_line = unicodedata.name(character, "").startswith("BOX DRAWINGS") and character not in "═╌┄"
    return is_line or character in (*SHADES, *LOW_BLOCKS, *LEFT_BLOCKS, " ")


def _shapes(shape, cells, x, y, colour, strength):
    """Draw one bar or line character in several cells, side by side."""
    width = cells * WIDTH
    if shape in SHADES:
        yield _box(x, y, width, HEIGHT, colour, SHADES[shape] * strength)
    elif shape in LOW_BLOCKS:
        height = HEIGHT * (LOW_BLOCKS.index(shape) + 1) / 8
        yield _box(x, y + HEIGHT - height, width, height, colour, strength)
    elif shape in LEFT_BLOCKS:
        for left in range(x, x + width, WIDTH):
            yield _box(left, y, WIDTH * (LEFT_BLOCKS.index(shape) + 1) / 8, HEIGHT, colour, strength)
    elif shape in "─━":
        weight = 1 if shape == "─" else 3
        yield _box(x, y + (HEIGHT - weight) / 2, width, weight, colour, strength)
    else:
        for left in range(x, x + width, WIDTH):
            yield from _line(shape, left + WIDTH / 2, y + HEIGHT / 2, colour, strength)


def _line(shape, x, y, colour, strength):
    """Draw a line character from the centre of its cell, as its name describes it."""
    name = unicodedata.name(shape)
    dashes = ' stroke-dasharray="3 2"' if "DASH" in name else ""
    weight = 1
    for part in name.split(" AND "):  # For example: BOX DRAWINGS VERTICAL LIGHT AND LEFT HEAVY
        if "HEAVY" in part or "LIGHT" in part:
            weight = 3 if "HEAVY" in part else 1
        path = ""
        for word in part.split():
            for right, down in ARMS.get(word, []):
                path += f"M{x + right * WIDTH / 2:g} {y + down * HEIGHT / 2:g}"
                path += f"L{x - right * weight / 2:g} {y - down * weight / 2:g}"
        yield f'<path d="{path}" stroke="{colour}" stroke-width="{weight}" opacity="{strength}"{dashes}/>'


def _colour(colour):
    if colour is None or colour.is_default:
        return INK
    return COLOURS[colour.number % 8] if colour.is_system_defined else colour.get_truecolor().hex


def _box(x, y, width, height, colour, opacity):
    return (
        f'<rect x="{x}" y="{y}" width="{width}" height="{height}" fill="{colour}" opacity="{opacity:.2g}"/>'
    )


def _shot(console, title):
    return picture(console.screen._compositor.render_strips(), title)


async def _tonight(desk):
    """Once the failed download and the bad copy are rerun, the hung download alone is a risk."""
    await desk.until("slow: ")
    await desk.press("2", *"/marts_ready", "enter", "z")
    await desk.until("key path of")
    graph = _shot(desk.console, "The graph around an instance, with the key path marked")
    await desk.press("escape", "escape", "1", "r", "y", "6", "enter")
    rows = _shot(desk.console, "The rows in which a copy differs, with the changed cells marked")
    await desk.press("u", "R", "y", "1")
    await desk.until("Events ●1")
    await desk.press("enter")
    await desk.until("Advice")
    path = _shot(desk.console, "Dawnline's key path: the 06:00 report is at risk, because a download is slow")
    return {"graph.svg": graph, "differences.svg": rows, "keypath.svg": path}


async def _earlier_nights(desk):
    """Ten nights ago, three causes together made the report late."""
    await desk.press("1", "e", "N")
    await desk.until("for a person")
    why_late = _shot(desk.console, "Why the report was late: each cause is one step of a waterfall")
    await desk.press("8", "tab")
    await desk.until("today  ▲")
    await desk.press("g", *"j" * desk.console.pages[0].body.rows.index("build_sessions"))
    history = _shot(desk.console, "The history of every node, and a node that got slower after a deploy")
    return {"why-late.svg": why_late, "history.svg": history}


async def _loop(desk):
    await desk.press("2", *"/tea_rooms", "enter", "s", "s", "g")
    await desk.press(*"j" * desk.listed.index("send_menus"), "right")
    return {"loop.svg": _shot(desk.console, "A loop that is open, with its items below it")}


async def _tour(workspace):
    console = ConsoleApp(workspace, demo=True)
    async with console.run_test(size=(104, 26)) as pilot:
        desk = Desk(SimpleNamespace(engine=None), console, pilot)
        pictures = await _tonight(desk) | await _earlier_nights(desk) | await _loop(desk)
    console.background.wait(30)
    return pictures


async def _outage(folder):
    def night(*arguments):
        return Night(folder, *arguments).start_engine()

    tables, regions = ("orders", "payments", "refunds", "stock"), ("eu", "jp", "us")
    with (
        patch("dawnline.core.workspace.requests.user_name", lambda: "ops"),
        patch("dawnline.core.store.lease.STALE_SECONDS", 3600),
        patch("socket.gethostname", lambda: "etl-1"),
    ):
        project = outage(night, loads=[f"load_{table}_{region}" for table in tables for region in regions])
        async with desk_at(project, (104, 14)) as desk:
            await desk.press("C", "p", "a", *"02:00", "enter", "y", "C")
            drawn = _shot(desk.console, "Failures with the same error, while their connection is paused")
        project.close()
    return drawn


if __name__ == "__main__":
    os.environ.pop("NO_COLOR", None)
    with TemporaryDirectory() as folder:
        Path(sys.argv[1], "outage.svg").write_text(asyncio.run(_outage(Path(folder))), "utf-8")
    with open_demo() as demo:
        for name, drawn in asyncio.run(_tour(demo)).items():
            Path(sys.argv[1], name).write_text(drawn, "utf-8")
