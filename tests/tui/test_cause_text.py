from types import SimpleNamespace

from dawnline.core.baselines.forecast.causes import Cause, CauseKind
from dawnline.core.workspace.explanations import CauseView
from dawnline.tui.formatting.cause_text import what_happened


def test_a_quick_failure_is_still_called_a_failure():
    view = CauseView(Cause(1, 0.7, CauseKind.FAILED, 0.7), SimpleNamespace(dry_run=None), failures=1)
    assert what_happened(view) == "lost less than 1s to 1 failed attempt"
    assert what_happened(view._replace(failures=0)) == "did not fail"
