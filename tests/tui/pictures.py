"""Redraws the manual's pictures from the real demo: `make pictures`."""

import asyncio
import os
import sys
from html import escape
from itertools import groupby
from pathlib import Path
from types import SimpleNamespace

from dawnline.core.workspace.demo import open_demo
from dawnline.tui.console.app import ConsoleApp
from tests.tui.desk import Desk

WIDTH, HEIGHT, MARGIN = 9, 20, 16  # of a cell and around them all, in pixels
PAPER, INK = "#14171f", "#dde1ea"
COLOURS = ["#14171f", "#f2707a", "#7fcf8e", "#f0c060", "#6ea8fe", "#c792ea", "#5cc4dc", "#dde1ea"]
FONTS = "ui-monospace, 'SF Mono', Menlo, Consolas, 'DejaVu Sans Mono', monospace"
SHADES = {"█": 1, "▒": 0.42, "░": 0.3}
UPRIGHTS = {"│": (1, "none"), "┃": (2.5, "none"), "┆": (1.25, "3 2")}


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
    for shape, run in groupby(
        segment.text, lambda each: each if each in (*SHADES, *UPRIGHTS, "─", " ") else ""
    ):
        text = "".join(run)
        if shape in SHADES:
            yield _box(x, y + 3, len(text) * WIDTH, HEIGHT - 6, colour, SHADES[shape] * strength)
        elif shape == "─":
            yield _box(x, y + HEIGHT // 2, len(text) * WIDTH, 1, colour, strength / 2)
        elif shape in UPRIGHTS:
            weight, dashes = UPRIGHTS[shape]
            path = "".join(f"M{x + (place + 0.5) * WIDTH:g} {y}v{HEIGHT}" for place in range(len(text)))
            yield (
                f'<path d="{path}" stroke="{colour}" stroke-width="{weight}" '
                f'stroke-dasharray="{dashes}" opacity="{strength}"/>'
            )
        elif not shape:
            letters = (f'<tspan x="{x + at * WIDTH}">{escape(each)}</tspan>' for at, each in enumerate(text))
            look = ' font-weight="bold"' if style.bold else ""
            if style.dim:
                look += f' opacity="{strength}"'
            yield f'<text y="{y + 15}" fill="{colour}"{look}>{"".join(letters)}</text>'
        x += len(text) * WIDTH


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


async def _tour(workspace):
    """Once the failed download and the bad copy are rerun, the hung download alone is a risk."""
    console = ConsoleApp(workspace, demo=True)
    async with console.run_test(size=(100, 24)) as pilot:
        desk = Desk(SimpleNamespace(engine=None), console, pilot)
        await desk.until("slow: ")
        await desk.press("r", "y", "6", "enter")
        rows = _shot(console, "The rows in which a copy differs, with the changed cells marked")
        await desk.press("u", "R", "y", "1")
        await desk.until("▲ alert")
        await desk.until("Events ●1")
        await desk.press("enter")
        path = _shot(console, "Dawnline's key path: the 06:00 report is in alert, because a download is slow")
    console.background.wait(30)
    return {"keypath.svg": path, "differences.svg": rows}


if __name__ == "__main__":
    os.environ.pop("NO_COLOR", None)
    with open_demo() as demo:
        for name, drawn in asyncio.run(_tour(demo)).items():
            Path(sys.argv[1], name).write_text(drawn, "utf-8")
