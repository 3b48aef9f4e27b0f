"""The commands say which attempts are a full refresh, and which have succeeded with a warning."""

import pytest

from dawnline.core.tasks.result_file import _WARNING
from tests.commands import PAST
from tests.full_refresh import MODELS, pretend_models

pytestmark = pytest.mark.slow


def test_a_rerun_by_selector_and_a_trigger_are_recorded_as_a_full_refresh(shell, monkeypatch):
    pretend_models(monkeypatch)
    dawnline = shell(MODELS)
    orders = f"orders@{PAST}T01:00"
    dawnline("run", "--day", PAST)
    assert dawnline("rerun", f"load@{PAST}", "--full-refresh", "--yes").code == 3
    rerun = ("rerun", "--day", PAST, "--full-refresh")
    assert "rebuilds the tables of orders, revenue from nothing" in dawnline(*rerun, "--dry-run").out
    assert dawnline.json(*rerun, "--yes")["full_refresh"] == [orders, f"revenue@{PAST}T01:00"]
    assert dawnline("ls", "--day", PAST).out.count("full refresh") == 2
    assert dawnline("run", "--day", PAST).code == 0
    shown = dawnline.json("show", orders)
    assert [(each["full_refresh"], each["params"]) for each in shown["history"]] == [
        (False, {"region": "eu"}),
        (True, {"region": "eu"}),
    ]
    assert "rerun, version 1, full refresh" in dawnline("show", orders).out
    [triggered] = dawnline.json("trigger", "orders", "--full-refresh", "--wait")["instances"]
    assert dawnline.json("show", triggered)["full_refresh"]
    audited = [each["action"] for each in dawnline.json("audit") if "as a full refresh" in each["subject"]]
    assert audited == ["rerun", "trigger"]


def test_a_warning_has_its_own_sign_and_the_state_stays_succeeded(shell):
    dawnline = shell(f"""a: {{shell: 'echo "{_WARNING}=1 test warned" >> $DAWNLINE_RESULT'}}""")
    reply = dawnline("run", "--day", PAST)
    assert reply.code == 0
    assert "✓ 1 succeeded  ! 1 with a warning" in reply.out
    for text in (reply.out, dawnline("ls", "--day", PAST).out, dawnline("show", f"a@{PAST}").out):
        assert "! succeeded" in text
        assert "warning: 1 test warned" in text
        assert "✓ succeeded" not in text
    assert dawnline.states() == {"a": "succeeded"}
