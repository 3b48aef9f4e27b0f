"""A few of the kills that `make chaos` deals by the hundred."""

import pytest

from tests.faults.chaos import kill_engines


@pytest.mark.slow
def test_engines_killed_at_random_run_every_task_once_in_order_and_leave_nothing_behind(tmp_path):
    tally = kill_engines(tmp_path, kills=4, seed=1)
    assert tally["while dispatching"]
    assert tally["triggers accepted by the command"] + tally["triggers accepted by the webhook"]
