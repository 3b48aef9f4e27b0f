"""Lets shell tasks stand in for dbt models, so that tests of a full refresh need not start dbt."""

from dawnline.core.model.instance import FULL_REFRESH, WARNING, Outcome
from dawnline.core.model.states import State
from dawnline.core.tasks.shell.kind import SHELL

MODELS = """
    load: {shell: "true", schedule: daily 01:00}
    orders: {shell: ": model", schedule: daily 01:00, after: load, retries: 1, params: {region: eu}}
    export: {shell: "true", schedule: daily 01:00, after: orders}
    revenue: {shell: ": model", schedule: daily 01:00, after: orders}
    """


def pretend_models(monkeypatch):
    """A shell task with the word `model` in it can then do a full refresh."""
    monkeypatch.setattr(type(SHELL), "can_full_refresh", lambda _, task: "model" in repr(task))


def refreshing(night):
    """Return the nodes whose running attempt was told to do a full refresh."""
    return [job.node.name for _, job in night.executor.running.values() if FULL_REFRESH in job.values]


def finish_with_warning(night, name, text, result=None):
    outcome = Outcome(State.SUCCEEDED, night.clock.now(), 0, WARNING + text, result=result)
    night.executor.end(night[name].id, outcome)
    night.tick()
