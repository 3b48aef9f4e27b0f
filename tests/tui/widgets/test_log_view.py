import tracemalloc

import pytest

from dawnline.core.workspace.logs import Log
from dawnline.tui.console.widgets.log_view import LogView
from tests.tui.widgets.stage import lines_of, on_stage


@pytest.fixture
def path(tmp_path):
    return tmp_path / "task.log"


def viewing(path, check):
    def opened(view):
        view.open(Log(path))
        catch_up(view)
        check(view)

    on_stage(lambda: LogView(None), opened, size=(22, 3))


def catch_up(view):
    view.source.poll()
    view.redraw()


def shown(view):
    return [line.strip() for line in lines_of(view)]


def test_it_follows_until_scrolled_and_again_from_the_end(path):
    path.write_text("1\n2\n3\n4\n")

    def check(view):
        assert shown(view) == ["2", "3", "4"]
        view.move(-1)
        path.write_text("1\n2\n3\n4\n5\n")
        catch_up(view)
        assert shown(view) == ["1", "2", "3"]
        view.move(9)
        path.write_text("1\n2\n3\n4\n5\n6\n")
        catch_up(view)
        assert shown(view) == ["4", "5", "6"]

    viewing(path, check)


def test_a_truncated_log_is_shown_afresh(path):
    path.write_text("old\n" * 100)

    def check(view):
        view.move(-20)
        path.write_text("new\n")
        catch_up(view)
        assert shown(view) == ["new", "", ""]

    viewing(path, check)


def test_long_lines_wrap_or_scroll(path):
    path.write_text("订" * 15 + "end\n")

    def check(view):
        assert shown(view) == ["订" * 10, "订" * 5 + "end", ""]
        view.toggle_wrap()
        assert shown(view)[0] == "订" * 10 + "›"
        view.pan(2)
        assert shown(view)[0].endswith("订end")

    viewing(path, check)


def test_one_50_mb_line_opens_at_its_end_in_bounded_memory(path):
    path.write_bytes(b"x" * 50_000_000 + b"the end")

    def check(view):
        tracemalloc.start()
        view.move(-1000)
        view.move_to_edge(end=True)
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert "".join(shown(view)).endswith("xxxthe end")
        assert peak < 5_000_000

    viewing(path, check)
    path.unlink()


def test_control_codes_are_inert_and_colours_are_kept(path):
    path.write_bytes(b"\x80 [/] \x1b[2J\x1b[1;1H\n\x1b[31mred\x1b[0m\n10%\r100%\r\n")

    def check(view):
        assert shown(view) == [r"\x80 [/]", "red", "100%"]
        red = next(segment for segment in view.render_line(1) if "red" in segment.text)
        assert red.style.color.number == 1

    viewing(path, check)
