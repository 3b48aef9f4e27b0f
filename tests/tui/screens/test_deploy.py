import pytest

from tests.projects import write_project
from tests.tui.desk import desk_at


def many(settings):
    return {"extra": "\n".join(f"job{n:02}: {{shell: x, {settings}}}" for n in range(40))}


@pytest.mark.slow
async def test_a_long_preview_scrolls_and_y_deploys_what_it_showed(shop):
    write_project(shop.root, many("schedule: manual"))
    async with desk_at(shop) as desk:
        await desk.press("D")
        assert "+ job00" in desk.text
        assert "job39" not in desk.text
        await desk.press("G")
        assert "job39" in desk.text
        write_project(shop.root, {"later": "unseen: {shell: x, schedule: manual}"})
        await desk.press("#", *"more jobs", "enter", "y")
        assert "✓ Version 2 is live" in desk.text
        assert desk.audited == ("deploy", "the project's files", "more jobs")
        assert {"job39", "unseen"} & shop.workspace.nodes.all().keys() == {"job39"}


@pytest.mark.slow
async def test_every_mistake_in_the_files_is_shown_and_nothing_is_deployed(shop):
    write_project(shop.root, many("schedule: sometimes"))
    async with desk_at(shop) as desk:
        await desk.press("D")
        assert "workflows/extra.yaml:2:" in desk.text
        await desk.press("G", "y")
        assert "workflows/extra.yaml:41:" in desk.text
        assert "There is nothing to confirm" in desk.text
        assert shop.workspace.overview().version == 1


@pytest.mark.slow
async def test_a_deploy_since_the_preview_refuses_it(shop):
    write_project(shop.root, {"extra": "mine: {shell: x, schedule: manual}"})
    async with desk_at(shop) as desk:
        await desk.press("D")
        shop.deploy({"extra": "theirs: {shell: x, schedule: manual}"})
        await desk.press("y")
        assert "deployed version 2 after this preview" in desk.text
