"""`rerun: never` counts only the attempts in which the task began."""

import pytest

from dawnline.core.common.errors import RefusedError
from dawnline.core.model.instance import Outcome
from dawnline.core.model.states import State
from tests.projects import midnight_tasks

READS = "params: {size: '${result:count:rows}'}"


@pytest.mark.parametrize("more", ["", ", for_each: [a]"])
def test_an_instance_that_lacked_a_result_can_be_rerun_until_its_task_begins(night, more):
    n = night(midnight_tasks(count="", load=f"{READS}, rerun: never{more}"))
    n.finish("count")
    for _ in range(2):
        assert n.states("load") == ["failed"]
        assert len(n.executor.started) == 1
        n.operate("rerun", "load")
    n.operate("rerun", "count")
    n.finish("count", rows="3")
    n.operate("rerun", "load")
    assert n.running[0].startswith("load")
    n.finish(*n.running, code=1)
    with pytest.raises(RefusedError, match="rerun: never"):
        n.operate("rerun", "load")


@pytest.mark.parametrize("by_executor", [False, True])
def test_a_failed_start_does_not_hide_an_earlier_run(night, by_executor):
    n = night(midnight_tasks(count="", load=READS))
    n.finish("count", rows="3")
    n.finish("load")
    if not by_executor:
        n.operate("rerun", "count")
        n.finish("count")
    n.operate("rerun", "load")
    if by_executor:
        n.executor.end(n["load"].id, Outcome(State.FAILED, n.clock.now(), reason="could not start: no bash"))
        n.tick()
    assert n["load"].reason.startswith("could not start again: ")
    n.deploy(midnight_tasks(count="", load=f"{READS}, rerun: never"))
    with pytest.raises(RefusedError, match="rerun: never"):
        n.operate("rerun", "load")
