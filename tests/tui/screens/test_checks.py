import pytest

from dawnline.core.model.polls import Poll, ProbeStatus
from dawnline.core.store import polls
from tests.projects import at
from tests.tui.desk import desk_at

pytestmark = pytest.mark.usefixtures("pinned")


@pytest.mark.slow
async def test_a_polling_check_shows_how_far_it_is_and_a_key_probes_it(night):
    n = night("""
        arrived: {check: {path: "in/[b]", until: "04:00"}, schedule: daily 01:00}
        load: {shell: x, after: [arrived], schedule: daily 01:00}
    """)
    n.go_to("01:00")
    poll = Poll(n["arrived"].key, 1, "the file in/[b]", at("04:00"), at("01:05"), 3, at("01:00"))
    poll.finding, poll.detail = ProbeStatus.COULD_NOT_TELL, "login refused"
    with n.workspace.state.database.write() as connection:
        polls.save(connection, [poll])
    async with desk_at(n) as desk:
        assert "P probe now" in desk.lines[-1]
        await desk.press("enter")
        for fact in ("the file in/[b]", "could not tell: login refused", "3, the last at 01:00", "04:00:00"):
            assert fact in desk.text
        await desk.press("P")
        assert (n.executor.hurried, desk.audited[0]) == ([poll.instance], "probe")
        await desk.press("escape", "j", "P")
        assert "Only a check can be probed" in desk.text
