import pytest

from dawnline.core.model.pauses import PauseScope, PauseTarget
from dawnline.core.model.requests import BeginPause, EndPause
from tests.projects import at

SETTINGS = """
pools: {heavy: 1}
connections:
  crm: {type: sqlite, path: crm.db}
  other: {type: sqlite, path: other.db}
"""
WINDOW = SETTINGS.replace("crm.db", "crm.db, maintenance: ['tue 02:00-04:00']")  # DAY is a Tuesday.
CRM = PauseTarget(PauseScope.CONNECTION, "crm")
USER = "a: {shell: x, uses: [crm], schedule: daily 03:00}"


def test_a_pause_holds_new_instances_across_a_restart_until_it_is_resumed(night):
    n = night(f"{USER}\nb: {{shell: x, schedule: daily 03:00}}", SETTINGS)
    n.ask(BeginPause(CRM))
    n.stop_engine()
    n.start_engine()
    n.go_to("03:00")
    assert n.states("a", "b") == ["waiting", "running"]
    n.ask(EndPause(CRM))
    assert n.states("a") == ["running"]


@pytest.mark.parametrize("settings", [SETTINGS, WINDOW], ids=["until", "window"])
def test_the_engine_wakes_when_the_hold_ends(night, settings):
    n = night(USER, settings)
    if settings is SETTINGS:
        n.ask(BeginPause(CRM, at("04:00")))
    n.go_to("03:59")
    assert (n.states("a"), n.engine.next_timer) == (["waiting"], at("04:00"))
    assert [pause.until for pause in n.workspace.overview().pauses] == [at("04:00")]
    n.go_to("04:00")
    assert (n.states("a"), n.workspace.overview().pauses) == (["running"], ())
