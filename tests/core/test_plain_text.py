import random
import re

import pytest

from dawnline.core.common.plain_text import one_line, terminal_safe


@pytest.mark.parametrize(
    ("printed", "shown"),
    [
        ("[/] [bold]订单\tx\n", "[/] [bold]订单\tx\n"),
        ("a\x1b[2J\x1b[10;3H\x1b[?1049lb\x1bc\x1b(0", "ab"),
        ("\x1b]0;title\x07a\x1b]8;;file:///x\x1b\\b\x07", "ab"),
        ("10%\r50%\r100%\ndone\r\n", "100%\ndone\n"),
        ("10%\r50%\r", "50%"),
        ("at 10%\b\b\b99%", "at 99%"),
        ("a\x00\x9bb\udc80\u202e", r"a\x00\x9bb\x80\u202e"),
        ("\x1b]52;c;never ended\nnext", "\\x1b]52;c;never ended\nnext"),
        ("\x1b[31mred\x1b[0m", "red"),
    ],
)
def test_control_codes_become_readable_text(printed, shown):
    assert terminal_safe(printed, colour=False) == shown


def test_colours_are_kept_but_do_not_outlast_the_text():
    assert terminal_safe("\x1b[31mred\x1b[0m\x1b[K", colour=True) == "\x1b[31mred\x1b[0m"
    assert terminal_safe("\x1b[1;32mgreen\n", colour=True) == "\x1b[1;32mgreen\x1b[0m\n"


@pytest.mark.parametrize("colour", [True, False])
def test_no_mix_of_fragments_leaves_a_live_control_code(colour):
    chance = random.Random(1)
    for _ in range(3000):
        printed = "".join(chance.choices([*"\x1b\x1b[[]31;mJ\r\b\n\x07\x9b\\P", "\x1b[0m", "\x1b[K"], k=12))
        shown = terminal_safe(printed, colour=colour)
        assert (re.sub(r"\x1b\[[0-9;]*m", "", shown) if colour else shown).replace("\n", "").isprintable()


def test_a_cell_stays_on_one_line():
    assert one_line("a\nb\t\x1b[31mc") == "a b c"
