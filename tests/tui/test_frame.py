import re

import pytest
from rich.color import Color
from rich.style import Style

from dawnline.tui.console.actions import Tab
from dawnline.tui.formatting.colours import readable
from tests.tui.desk import desk_at
from tests.tui.promises import promising

pytestmark = pytest.mark.usefixtures("pinned")


def places(desk):
    """Return the line and the column of each tab's key and full name."""
    top = "\n".join(line.ljust(200) for line in desk.lines[:3])
    return [divmod(top.index(f" {tab.key} {tab.value}"), 201) for tab in Tab]


@pytest.mark.parametrize("width", [80, 100, 160])
async def test_the_tabs_keep_their_names_and_places(night, width):
    project = promising(night, "blocked")
    (project.root / "dawnline.yaml").write_text("project: another\n")
    async with desk_at(project, (width, 24)) as desk:
        first = places(desk)
        assert "●2" in desk.lines[1]
        for keys in ("5Iy", "gIy", "gIy", "2d", "l"):
            await desk.press(*keys)
            assert places(desk) == first
        assert "●" not in desk.lines[1]
        assert re.search(r" Instances › children › log ─* files differ: D deploy$", desk.lines[2])


def luminance(colour):
    """As the Web Content Accessibility Guidelines define it."""
    red, green, blue = (((part + 0.055) / 1.055) ** 2.4 for part in colour.get_truecolor().normalized)
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue


@pytest.mark.parametrize("name", ["yellow", "cyan"])
def test_a_replaced_colour_can_be_read_on_black_and_on_white(name):
    style = readable(Style.parse(f"bold {name}"))
    light = luminance(style.color) + 0.05
    assert style.bold
    assert style.color.number >= 16  # The terminal's theme decides only the first 16 colours.
    assert min(light / 0.05, 1.05 / light) > 3


async def test_the_console_draws_no_faint_colour_and_has_its_name(night):
    async with desk_at(promising(night, "alert")) as desk:
        await desk.press("x", "escape", "f")
        strips = desk.console.screen._compositor.render_strips()
        used = {segment.style.color.number for strip in strips for segment in strip if segment.style.color}
        assert {readable(Style.parse(name)).color.number for name in ("yellow", "cyan")} <= used
        assert used.isdisjoint(Color.parse(name).number for name in ("yellow", "cyan"))
        assert ">Dawnline</text>" in desk.console.export_screenshot()


async def test_a_banner_does_not_come_between_the_two_lines_of_tabs(shop):
    async with desk_at(shop, read_only=True) as desk:
        before = places(desk)
        shop.stop_engine()
        await desk.until("NO ENGINE")
        assert places(desk) == before
