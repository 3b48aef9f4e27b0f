import gc
import sys
from contextlib import ExitStack

import pytest

from dawnline.core.common.garbage_collection import collector_paused


@pytest.fixture(autouse=True)
def _collector_restored():
    yield
    gc.enable()


@pytest.mark.parametrize("step", range(30))
def test_it_is_back_on_whenever_another_thread_ends_its_pause(step):
    """A profile hook stands for the switch of threads, at each call and return in turn."""
    events = iter(range(10_000))
    with ExitStack() as first_pause:
        first_pause.enter_context(collector_paused())

        def switch(*_):
            if next(events) == step:
                first_pause.close()

        sys.setprofile(switch)
        try:
            with collector_paused():
                pass
        finally:
            sys.setprofile(None)
    assert gc.isenabled()


def test_an_inner_pause_does_not_end_the_outer_one():
    with collector_paused():
        with collector_paused():
            pass
        assert not gc.isenabled()
    assert gc.isenabled()
