"""When `run` and `trigger --wait` stop waiting, with loops and cleanups."""

from dawnline.core.model.requests import Run, Selection
from dawnline.core.store.lease import Role
from dawnline.core.workspace.runs import result_if_ended
from tests.projects import DAY

LOOP = """
    export: {{shell: x, schedule: daily 00:00, for_each: [eu, us], max_parallel: 1, {}}}
    clean_up: {{shell: x, schedule: daily 00:00, after: [export], run_if: all_done}}
"""
EU, US = (f"export@{DAY}T00:00[{region}]" for region in ("eu", "us"))


def result_of(n, *names, report=None):
    keys = {n[name].key for name in names}
    with n.workspace.state.snapshot() as snapshot:
        return result_if_ended(snapshot, keys, report)


def test_it_waits_for_a_cleanup_while_the_loop_above_it_has_a_failed_item(night):
    n = night(LOOP.format(""))
    n.finish(EU, code=1)
    assert result_of(n, "clean_up") is None
    n.finish(US)
    assert result_of(n, "export", "clean_up") is None
    n.finish("clean_up")
    assert {view.state for view in result_of(n, "export", "clean_up").instances} == {"failed", "succeeded"}


def test_it_waits_for_the_retry_of_an_item(night):
    n = night(LOOP.format("retries: 1, retry_delay: 5m"))
    n.finish(EU, code=1)
    n.finish(US)
    assert not n.running
    assert result_of(n, "export") is None


def test_it_ends_when_only_a_frozen_item_is_left(night):
    n = night(LOOP.format(""))
    n.operate("freeze", US)
    assert result_of(n, "export", "clean_up") is None
    n.finish(EU)
    first_reason = result_of(n, "export", "clean_up").wait_reasons[0]
    assert (first_reason.id, first_reason.kind) == (US, "frozen")


def test_it_ends_when_its_engine_would_never_let_a_virtual_ancestor_pass(night):
    n = night(
        """
        root: {schedule: daily 00:00}
        outsider: {shell: x, schedule: daily 00:00, after: [root]}
        wanted: {shell: x, schedule: daily 00:00, after: [outsider]}
        """,
        engine=False,
    )
    n.start_engine(Role.LIMITED)
    n.ask(Run(DAY, Selection(("wanted",))))
    assert n.states("root", "outsider") == ["waiting", "waiting"]
    assert result_of(n, "wanted") is not None


def test_the_progress_counts_the_items_of_a_running_loop(night):
    n = night(LOOP.format(""))
    n.finish(EU)
    reports = []
    result_of(n, "export", "clean_up", report=reports.append)
    assert reports[0].loops == {"export": (1, 2)}
