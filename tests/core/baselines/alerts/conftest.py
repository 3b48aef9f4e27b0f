from contextlib import ExitStack, closing

import pytest

from dawnline.core.baselines.alerts.delivery_service import DeliveryService
from tests.servers.hosted_services import hosted_service

__all__ = ["hosted_service"]


@pytest.fixture
def alerting(night):
    """Make a project at 01:00 with the channel `c`. Its `after(seconds)` lets time pass, and delivers."""
    with ExitStack() as resources:

        def make(nodes, url, settings="", channel=""):
            channels = f"channels: {{c: {{url: '{url}', {channel}}}}}"
            project = night(nodes, f"pools: {{default: 2000}}\n{channels}\n{settings}")
            project.go_to("01:00")
            state = project.workspace.state
            with state.snapshot() as look:
                courier = resources.enter_context(closing(DeliveryService(state, look.lease.epoch)))

            def after(seconds):
                project.go_to(project.clock.at + seconds)
                project.review()
                courier.finish(120)

            project.after = after
            return project

        yield make
