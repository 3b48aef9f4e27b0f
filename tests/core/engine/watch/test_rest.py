"""When the engine of a large project forecasts again."""

from math import inf

from dawnline.core.baselines.monitor.debounce import Debounce
from tests.projects import at

NODE = "a: {shell: x, schedule: daily 01:00, expected: 1h}"
SETTINGS = """
channels: {ops: json://127.0.0.1:9/}
baselines: {up: {nodes: [a], committed: '06:00', margin: 1h, notify: [ops]}}
"""


def test_a_review_holds_until_a_status_could_slip_or_a_reminder_is_due(night):
    n = night(NODE, SETTINGS)
    assert n.monitor.review_now().steady_until == at("03:00")
    n.go_to("01:00")
    n.finish("a", code=1)
    assert n.monitor.review_now().steady_until == at("01:30")
    n.operate("mark-success", "a")
    assert n.monitor.review_now().steady_until == inf


def test_a_long_review_waits_for_a_lull_but_not_for_ever_and_a_short_one_not_at_all():
    rush, passing = Debounce(1, review_seconds=3), Debounce(1, review_seconds=3)
    assert [rush.should_wait(stamp, now) for stamp, now in ((2, 100), (3, 109), (4, 110))] == [
        True,
        True,
        False,
    ]
    assert [passing.should_wait(2, now) for now in (100, 101)] == [True, False]
    assert not Debounce(1, review_seconds=0.01).should_wait(2, 100)
