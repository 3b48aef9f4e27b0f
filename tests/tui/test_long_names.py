import pytest
from rich.cells import cell_len

from dawnline.tui.console.widgets.lines import shorten_name
from tests.tui.desk import desk_at

STEM = "从第三方支付平台下载每日结算对账文件并校验签名"
NODES = f"""
{STEM}_华东区: {{shell: x, schedule: daily 01:00, expected: 5m}}
{STEM}_华南区: {{shell: x, schedule: daily 01:00, expected: 5m}}
日报: {{shell: x, schedule: daily 01:00, expected: 5m, after: [{STEM}_华东区, {STEM}_华南区]}}
"""
PROMISE = "baselines: {每日经营分析早报核心基线管理层专用: {nodes: [日报], committed: '06:00'}}"


@pytest.fixture
def regions(night, pinned):
    project = night(NODES, PROMISE)
    project.go_to("01:00")
    project.finish(*project.running, code=1)
    return project


@pytest.mark.parametrize(
    ("name", "width", "shown"),
    [
        ("orders", 6, "orders"),
        ("import_orders_east", 11, "import…east"),
        ("导入每日订单_华东", 12, "导入每…华东"),
        ("import_orders_east@2026-03-10T01:00", 30, "import_…_east@2026-03-10T01:00"),
        ("import_orders_east@2026-03-10T01:00", 20, "import_orders_east"),
    ],
)
def test_a_long_name_is_cut_in_the_middle(name, width, shown):
    assert shorten_name(name, width).plain == shown


def test_a_cut_name_never_overflows():
    for width in range(-2, 80):
        assert cell_len(shorten_name(f"{STEM}_a@2026-03-10T01:00", width).plain) <= max(0, width)


@pytest.mark.slow
@pytest.mark.parametrize("keys", ["2", "3", ["4", "tab"], ":从", "2Gw", "2Gu"])
async def test_names_that_differ_only_at_their_ends_can_be_told_apart(regions, keys):
    async with desk_at(regions) as desk:
        await desk.press(*keys)
        listed = "\n".join(desk.lines[:14])
        assert "华东区" in listed
        assert "华南区" in listed


@pytest.mark.slow
@pytest.mark.parametrize("key", "lwud")
async def test_a_long_name_leaves_room_for_the_state(regions, key):
    async with desk_at(regions) as desk:
        await desk.press(key)
        assert "区@2026-03-10T01:00  ✗ failed" in desk.lines[3]
