import asyncio
import inspect
import socket

import pytest

from dawnline.core.engine import host
from dawnline.core.workspace import requests
from dawnline.tui.console import app, background
from tests.tui.desk import SHOP, troubled


@pytest.fixture(autouse=True)
def _in_colour(monkeypatch):
    monkeypatch.delenv("NO_COLOR", raising=False)


@pytest.fixture(autouse=True)
def _keys_wait(monkeypatch):
    """Keep typed keys however long a busy machine needs to open a page."""
    monkeypatch.setattr(app, "_TYPE_AHEAD_SECONDS", 3600)


@pytest.fixture
def pinned(monkeypatch):
    """The same user and host on any machine, and no pauses that depend on its speed."""
    monkeypatch.setattr(requests, "user_name", lambda: "ops")
    monkeypatch.setattr(socket, "gethostname", lambda: "etl-1")
    monkeypatch.setattr(background, "_SLOW_READ_SECONDS", float("inf"))
    monkeypatch.setattr(host, "_STAND_BY_SECONDS", 0.05)


@pytest.fixture
def shop(night, pinned):
    return troubled(night(SHOP))


def pytest_pyfunc_call(pyfuncitem):
    if not inspect.iscoroutinefunction(pyfuncitem.obj):
        return None
    names = inspect.signature(pyfuncitem.obj).parameters
    asyncio.run(pyfuncitem.obj(**{name: pyfuncitem.funcargs[name] for name in names}))
    return True
