from types import SimpleNamespace

from dawnline.core.baselines.forecast.causes import Cause, CauseKind
from dawnline.core.model.states import State
from dawnline.core.workspace.explanations import CauseView
from dawnline.tui.formatting.cause_text import what_happened
from dawnline.tui.formatting.states import shown_reason


def test_a_quick_failure_is_still_called_a_failure():
    view = CauseView(Cause(1, 0.7, CauseKind.FAILED, 0.7), SimpleNamespace(dry_run=None), failures=1)
    assert what_happened(view) == "lost less than 1s to 1 failed attempt"
    assert what_happened(view._replace(failures=0)) == "did not fail"


def test_an_instance_is_not_called_killed_before_it_is():
    assert shown_reason(State.KILLING, "killed by ops") == "being killed by ops"
    assert shown_reason(State.KILLED, "killed by ops") == "killed by ops"
