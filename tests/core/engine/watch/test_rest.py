"""An idle engine with a large project forecasts again only when time alone could change something."""

from math import inf

from tests.projects import at

NODE = "a: {shell: x, schedule: daily 01:00, expected: 1h}"
SETTINGS = """
channels: {ops: json://127.0.0.1:9/}
baselines: {up: {nodes: [a], committed: '06:00', margin: 1h, notify: [ops]}}
"""


def test_a_review_holds_until_a_status_could_slip_or_a_reminder_is_due(night):
    n = night(NODE, SETTINGS)
    assert n._watch.look().steady_until == at("03:00")
    n.go_to("01:00")
    n.finish("a", code=1)
    assert n._watch.look().steady_until == at("01:30")
    n.operate("mark-success", "a")
    assert n._watch.look().steady_until == inf
