"""Calls the heartbeat URL while this engine serves the schedule.

The service at that URL can warn people when the calls stop.
"""

import logging
import os
import threading
import time

from dawnline.core.baselines.alerts.login_pages import PAGE_START_BYTES, login_page_problem
from dawnline.core.common.errors import UsageError
from dawnline.core.config.inline_secrets import Secrets
from dawnline.core.store.lease import Health
from dawnline.core.store.snapshot import Store

_log = logging.getLogger("dawnline.core.engine")
_TIMEOUT_SECONDS = 10
_RECHECK_SECONDS = 5  # how often to look for a deploy that adds a URL


class HeartbeatCaller:
    """Calls the URL in a thread of its own, one call at a time."""

    def __init__(self, store: Store, epoch: int) -> None:
        self._store = store
        self._epoch = epoch
        self._next_call_at = 0.0
        self._call_thread: threading.Thread | None = None
        self._last_failure: str | None = None

    def beat_if_due(self) -> None:
        """Start a call if one is due. An engine that cannot commit is not live, so it makes no calls."""
        if time.monotonic() < self._next_call_at or (self._call_thread and self._call_thread.is_alive()):
            return
        with self._store.snapshot() as snapshot:
            settings = snapshot.catalog.settings
            lease = snapshot.lease
        pause = settings.heartbeat_every if settings.heartbeat else _RECHECK_SECONDS
        self._next_call_at = time.monotonic() + pause
        if settings.heartbeat and lease.epoch == self._epoch and lease.health() is Health.LIVE:
            self._call_thread = threading.Thread(
                target=self._call_url, args=(settings.heartbeat,), name="heartbeat", daemon=True
            )
            self._call_thread.start()

    def _call_url(self, setting: str) -> None:
        """Call the URL, and log a new failure. The log never quotes the URL, which is a secret."""
        from urllib.error import HTTPError, URLError
        from urllib.request import urlopen

        failure = None
        try:
            url = Secrets(self._store.folder.root, os.environ).reveal(setting).strip()
            if not url.startswith(("http://", "https://")):
                raise UsageError("it is not an http or https URL")
            with urlopen(url, timeout=_TIMEOUT_SECONDS) as answer:
                content_type = answer.headers.get_content_type()
                failure = login_page_problem(url, answer.url, content_type, answer.read(PAGE_START_BYTES))
        except UsageError as error:
            failure = str(error)
        except HTTPError as error:
            with error:
                failure = f"the server answered {error.code}"
        except Exception as error:
            cause = error.reason if isinstance(error, URLError) else error
            failure = getattr(cause, "strerror", None) or type(cause).__name__
        if failure and failure != self._last_failure:
            _log.warning("cannot call the heartbeat URL: %s", failure)
        self._last_failure = failure
