"""A full refresh deletes rows, so it must happen when a person has asked for it, and at no other time."""

import json

import pytest

from dawnline.core.common.errors import ProjectError, RefusedError, UsageError
from dawnline.core.model.instance import FULL_REFRESH
from dawnline.core.model.requests import Backfill, Operation, OperationType, Run, Trigger
from dawnline.tui.webhook.call_body import parse_trigger
from tests.full_refresh import MODELS, pretend_models, refreshing
from tests.projects import DAY


@pytest.fixture
def fresh(night, monkeypatch):
    pretend_models(monkeypatch)
    made = night(MODELS)
    made.go_to("01:00")
    return made


@pytest.fixture
def done(fresh):
    fresh.finish_all()
    return fresh


def refreshed_until_the_end(night):
    names = []
    while night.running:
        names += refreshing(night)
        night.finish(*night.running)
    return names


def history(night, name):
    return [each.is_full_refresh for each in night.workspace.instances.attempts(night[name].key)]


def preview(night, name, **options):
    return night.workspace.operations.preview(Operation(OperationType.RERUN, (night[name].key,), **options))


def test_only_the_named_instance_is_refreshed_and_only_this_once(done):
    done.operate("rerun", "orders", full_refresh=True)
    assert refreshed_until_the_end(done) == ["orders"]
    assert preview(done, "orders").changed_values == []
    done.operate("rerun", "load", downstream=True)
    assert refreshed_until_the_end(done) == []
    done.ask(Backfill(DAY, DAY))
    assert refreshed_until_the_end(done) == []
    assert history(done, "orders") == [False, True, False, False]


def test_downstream_reaches_the_descendants_that_can_use_it(done):
    shown = preview(done, "load", downstream=True, full_refresh=True)
    assert shown.subject.endswith("with downstream, as a full refresh")
    assert {step.instance.node: step.text for step in shown.steps} == {
        "load": "will run again",
        "orders": "will run again, as a full refresh",
        "export": "will run again",
        "revenue": "will run again, as a full refresh",
    }
    done.ask(shown.operation)
    assert refreshed_until_the_end(done) == ["orders", "revenue"]


def test_it_lasts_through_a_retry_a_restart_and_a_deploy(done):
    done.operate("rerun", "orders", downstream=True, full_refresh=True, fresh_params=True)
    done.finish("orders", code=1)
    done.deploy(MODELS.replace("region: eu", "region: us"))
    done.stop_engine()
    done.start_engine()
    done.go_to("02:00")
    assert refreshed_until_the_end(done) == ["orders", "revenue"]
    assert history(done, "orders") == [False, True, True]


@pytest.mark.parametrize("ending", ["fail", "kill", "mark-success"])
def test_it_ends_with_the_instance_however_that_ends(done, ending):
    done.operate("rerun", "revenue", full_refresh=True)
    if ending == "fail":
        done.finish("revenue", code=1)
    else:
        done.operate(ending, "revenue")
    assert not done["revenue"].wants_full_refresh
    done.operate("rerun", "revenue")
    done.finish("revenue")
    assert history(done, "revenue") == [False, True, False]


def test_a_restart_decides_again_and_the_killed_attempt_keeps_its_own_record(done):
    done.operate("rerun", "revenue")
    done.operate("rerun", "revenue", restart=True, full_refresh=True)
    assert refreshing(done) == ["revenue"]
    assert preview(done, "revenue", restart=True).steps[0].text.endswith("no longer as a full refresh")
    done.operate("rerun", "revenue", restart=True)
    assert history(done, "revenue") == [False, False, True, False]


@pytest.fixture
def waiting(fresh):
    """`load` runs again, and the models that have never run wait for a full refresh."""
    fresh.finish("load", code=1)
    changed = fresh.operate("rerun", "load", downstream=True, full_refresh=True)
    assert [name.partition("@")[0] for name in changed] == ["load", "orders", "revenue"]
    return fresh


def test_a_waiting_descendant_keeps_it_when_a_deploy_plans_it_again_and_under_run(waiting):
    waiting.deploy(MODELS.replace("after: orders}", "after: [orders, load]}"))
    waiting.ask(Run(DAY))
    assert refreshed_until_the_end(waiting) == ["orders", "revenue"]


def test_a_deploy_does_not_spread_it_over_a_new_schedule(waiting):
    waiting.deploy(MODELS.replace('model", schedule: daily 01:00, after: orders', 'model", schedule: hourly'))
    views = waiting.workspace.instances.on_day(DAY)
    assert [view.id for view in views if view.wants_full_refresh] == [
        f"orders@{DAY}T01:00",
        f"revenue@{DAY}T01:00",
    ]


def test_a_node_that_is_no_longer_a_model_runs_as_usual(waiting):
    waiting.deploy(MODELS.replace(": model", "true"))
    assert refreshed_until_the_end(waiting) == []


def test_a_plain_rerun_takes_it_from_the_waiting_descendants_and_says_so(waiting):
    waiting.finish("load", code=1)
    shown = preview(waiting, "load", downstream=True)
    assert shown.steps[1].text == "will run when its turn comes, but no longer as a full refresh"
    waiting.ask(shown.operation)
    assert refreshed_until_the_end(waiting) == []


def test_a_backfill_takes_it_from_the_waiting_instances_and_says_so(waiting):
    waiting.finish("load", code=1)
    warnings = waiting.workspace.backfills.preview(Backfill(DAY, DAY)).warnings
    assert f"orders@{DAY}T01:00 will no longer be a full refresh" in warnings
    waiting.ask(Backfill(DAY, DAY))
    assert refreshed_until_the_end(waiting) == []
    assert waiting.states("revenue") == ["succeeded"]


def test_a_waiting_descendant_that_is_left_out_runs_as_usual(fresh):
    fresh.finish("load", code=1)
    left_out = frozenset({fresh["orders"].key})
    fresh.operate("rerun", "load", downstream=True, full_refresh=True, leave_out=left_out)
    assert refreshed_until_the_end(fresh) == ["revenue"]


def test_it_is_refused_if_nothing_can_use_it(done):
    with pytest.raises(RefusedError, match="load cannot do a full refresh"):
        done.operate("rerun", "load", full_refresh=True)
    with pytest.raises(RefusedError, match="export cannot do a full refresh"):
        done.ask(Trigger("export", downstream=True, full_refresh=True))
    models = frozenset({done["orders"].key, done["revenue"].key})
    with pytest.raises(RefusedError, match="could do a full refresh is left out"):
        done.operate("rerun", "load", downstream=True, full_refresh=True, leave_out=models)
    done.deploy(MODELS.replace("retries: 1", "for_each: [a, b]"))
    with pytest.raises(RefusedError, match="not a loop"):
        done.ask(Trigger("orders", full_refresh=True))
    assert done.running == []


def test_a_triggered_run_keeps_its_parameters_but_not_the_full_refresh_in_a_rerun(done):
    run = done.ask(Trigger("orders", {"region": "us"}, downstream=True, full_refresh=True)).request
    assert refreshed_until_the_end(done) == ["orders", "revenue"]
    done.operate("rerun", f"orders@run-{run}", downstream=True, fresh_params=True)
    [(_, job)] = done.executor.running.values()
    assert "us" in job.values["region"]
    assert refreshed_until_the_end(done) == []


def test_no_parameter_and_no_webhook_can_ask_for_it(done):
    with pytest.raises((UsageError, RefusedError), match="unknown parameter"):
        done.ask(parse_trigger("orders", json.dumps({"params": {FULL_REFRESH: "true"}}).encode()))
    with pytest.raises(UsageError, match="unknown field"):
        parse_trigger("orders", b'{"full_refresh": true}')
    with pytest.raises(ProjectError, match="params"):
        done.deploy(MODELS.replace("region", FULL_REFRESH))
