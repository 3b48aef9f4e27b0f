"""An operation on a selector changes what matched, and nothing else."""

import io

import pytest

from dawnline.core.common.errors import RefusedError
from dawnline.core.model.requests import Operation, OperationType, Trigger
from dawnline.core.model.states import State
from dawnline.core.workspace import operations
from dawnline.core.workspace.selectors import InstanceSelector
from dawnline.tui.cli.operation_previews import print_preview
from tests.projects import DAY, midnight_tasks

FAILED = InstanceSelector(states=(State.FAILED,))


def preview(n, selector=FAILED, verb="rerun", **options):
    return n.workspace.operations.preview_matches(Operation(OperationType(verb), **options), selector)


@pytest.fixture
def started(night, monkeypatch):
    def make(*arguments, **nodes):
        n = night(midnight_tasks(**nodes), *arguments)
        monkeypatch.setattr(operations, "submit_request", lambda state, body, *_: n.ask(body))
        n.tick()
        return n

    return make


def test_a_failed_child_waits_for_its_failed_parent(started):
    n = started(a="", b="after: [a], run_if: all_done")
    n.finish("a", code=1)
    n.finish("b", code=1)
    n.workspace.operations.apply(preview(n))
    assert n.states("a", "b") == ["running", "waiting"]


def test_failed_items_of_a_running_loop_and_triggered_instances_match(started):
    n = started(loop="for_each: [x, y]", ended="for_each: [x, y]", a="")
    n.finish("a", "ended[x]")
    run = n.ask(Trigger("a")).request
    n.finish("loop[x]", "ended[y]", f"a@run-{run}", code=1)
    assert len(preview(n, all_items=True).steps[0].items) == 2
    n.workspace.operations.apply(preview(n))
    loop = f"loop@{DAY}T00:00"
    assert set(n.running) == {f"{loop}[x]", f"{loop}[y]", f"ended@{DAY}T00:00[y]", f"a@run-{run}"}


def test_a_match_that_has_changed_refuses_a_shown_preview_and_is_left_out_of_another(started):
    n = started(a="", b="", c="")
    n.finish("a", "b", code=1)
    planned = preview(n)
    n.operate("mark-success", "a")
    n.finish("c", code=1)
    with pytest.raises(RefusedError, match="has changed since the preview"):
        n.workspace.operations.apply(planned)
    n.workspace.operations.apply(planned, was_shown=False)
    assert n.states("a", "b", "c") == ["succeeded", "running", "failed"]
    with pytest.raises(RefusedError, match="has changed since the preview"):
        n.workspace.operations.apply(planned, was_shown=False)


def test_what_the_preview_left_out_stays_out(started):
    n = started(a="", b="")
    n.finish("a", code=1)
    planned = preview(n, InstanceSelector(workflows=("main",)))
    n.finish("b")
    n.workspace.operations.apply(planned)
    assert n.states("a", "b") == ["running", "succeeded"]


def test_a_waiting_match_that_has_started_is_not_killed(started):
    n = started(a="", b="after: [a]", c="after: [b]")
    planned = preview(n, InstanceSelector(states=(State.WAITING,)), "kill")
    n.finish("a")
    n.workspace.operations.apply(planned, was_shown=False)
    assert n.states("b", "c") == ["running", "killed"]


def test_after_midnight_it_points_to_yesterday(started):
    n = started(a="")
    n.finish("a", code=1)
    assert preview(n).subject == f"--state failed today ({DAY})"
    n.go_to("2026-03-11T00:05")
    with pytest.raises(RefusedError, match=rf"today \(2026-03-11\).*Yesterday has 1 match: use --day {DAY}"):
        preview(n)
    n.finish("a", code=1)
    assert f"--day {DAY}" in preview(n).hint


def test_both_sides_of_a_comparison_use_their_connections(night):
    sides = (
        "source: {connection: old, table: t}, target: {connection: new, table: t}, row_count: {within: 1%}"
    )
    connections = "connections: {old: {type: sqlite, path: a.db}, new: {type: sqlite, path: b.db}}"
    n = night(f"same: {{compare: {{{sides}}}}}\nother: {{shell: x}}", connections)
    for name in ("old", "new"):
        selected = n.workspace.instances.selected(InstanceSelector(connections=(name,)))
        assert [view.node for view in selected] == ["same"]


def test_a_long_preview_is_cut_short_without_hiding_a_rare_change(night):
    n = night(
        "poll: {shell: x, schedule: every 5m, max_parallel: 1}\nlast: {shell: x, schedule: daily 23:59}"
    )
    n.tick()
    stream = io.StringIO()
    print_preview(preview(n, InstanceSelector(days=(DAY,)), "kill"), stream)
    text = stream.getvalue()
    assert len(text.splitlines()) < 60
    assert "and 238 more" in text
    assert "with all its processes" in text
    assert "This changes 289 instances." in text
