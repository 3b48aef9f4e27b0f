from rich.cells import cell_len

from dawnline.tui.console.widgets.virtual_list import Column, VirtualList, lay_out
from tests.tui.widgets.stage import lines_of, on_stage


def listing(cell=str):
    return lambda: VirtualList([Column("NAME", cell, 9), Column("END", lambda row: "|", 3)], lambda row: row)


def test_only_the_rows_in_view_are_drawn():
    drawn = set()

    def check(rows):
        rows.show(range(100_000))
        rows.move_to_edge(end=True)
        assert lines_of(rows)[-1].split() == ["99999", "|"]
        assert drawn == set(range(99_995, 100_000))

    on_stage(listing(lambda row: drawn.add(row) or str(row)), check)


def test_the_cursor_and_marks_follow_their_rows():
    def check(rows):
        rows.show(["a", "b", "c"])
        rows.toggle_mark()
        rows.move(1)
        rows.show(["x", "c", "a", "b"])
        assert (rows.selected, rows.marked) == ("b", ["a"])
        rows.show(["x", "c"])
        assert (rows.selected, rows.marked) == ("c", [])

    on_stage(listing(), check)


def test_wide_characters_and_markup_keep_the_columns_straight():
    def check(rows):
        rows.show(["订单明细汇总表", "订单", "[/][b]x"])
        lines = lines_of(rows)[1:4]
        assert {cell_len(line) for line in lines} == {13}
        assert [line.split()[0] for line in lines] == ["订单明细…", "订单", "[/][b]x"]

    on_stage(listing(), check)


def test_columns_give_way_in_order_and_share_what_is_left():
    columns = [Column("a", str, 10, grow=8), Column("b", str, 10, drop=2), Column("c", str, 5, drop=1)]

    def widths(room):
        return [(column.title, width) for column, width in lay_out(columns, room)]

    assert widths(80) == [("a", 18), ("b", 10), ("c", 5)]
    assert widths(20) == [("a", 13), ("c", 5)]
    assert widths(6) == [("a", 6)]
