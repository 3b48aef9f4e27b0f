import pytest

from dawnline.core.model.definitions import Catchup
from dawnline.core.model.states import AttemptCause, SkipReason
from dawnline.core.scheduling.catchup import split_backlog
from tests.core.scheduling.samples import instance, node

HOUR = 3600


@pytest.mark.parametrize(
    ("catchup", "covered", "now", "to_run", "to_pass"),
    [
        (Catchup.ALL, 1, 4, [2, 3, 4], []),
        (Catchup.LATEST, 1, 4, [4], [2, 3]),
        (Catchup.NONE, 1, 4, [], [2, 3, 4]),
        (Catchup.NONE, 4, 4.5, [], []),
        (Catchup.ALL, 3, 30, [4, 5], []),
        (Catchup.ALL, None, 2, [1, 2], []),
        (Catchup.ALL, None, 30, [], [1, 2, 3, 4, 5]),
    ],
)
def test_catchup_decides_which_missed_hours_run(catchup, covered, now, to_run, to_pass):
    pending = [instance(0, hour * HOUR) for hour in range(1, 6)]
    parts = split_backlog(pending, {0: node(catchup=catchup)}, covered and covered * HOUR, now * HOUR)
    assert [[each.scheduled // HOUR for each in part] for part in parts] == [to_run, to_pass]


def test_each_node_has_its_own_latest_and_only_scheduled_real_work_counts():
    first, second = instance(0, 1), instance(1, 2)
    others = [instance(0, 3, cause=AttemptCause.RERUN), instance(1, 4, dry_run=SkipReason.CALENDAR)]
    nodes = dict.fromkeys([0, 1], node(catchup=Catchup.LATEST))
    assert split_backlog([first, second, *others], nodes, 0, 10) == ([first, second], [])
