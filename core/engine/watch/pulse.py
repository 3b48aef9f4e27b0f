"""Calls the heartbeat URL while this engine serves the schedule, for a dead man's switch."""

import logging
import os
import threading
import time

from dawnline.core.alerts.login_pages import PAGE_START_BYTES, login_trouble
from dawnline.core.errors import UsageError
from dawnline.core.project.secrets import Secrets
from dawnline.core.store.lease import Health
from dawnline.core.store.snapshot import Viewer

_log = logging.getLogger(__name__)
_PATIENCE_SECONDS = 10
_LOOK_SECONDS = 5  # for a deploy that adds a URL


class Pulse:
    def __init__(self, viewer: Viewer, epoch: int) -> None:
        self._viewer, self._epoch = viewer, epoch
        self._next = 0.0
        self._call: threading.Thread | None = None
        self._trouble: str | None = None

    def beat_if_due(self) -> None:
        """It waits for no server. An engine that cannot commit goes stale, and so falls silent."""
        if time.monotonic() < self._next or (self._call and self._call.is_alive()):
            return
        with self._viewer.look() as look:
            settings, held = look.catalog.settings, look.lease
        self._next = time.monotonic() + (settings.heartbeat_every if settings.heartbeat else _LOOK_SECONDS)
        if settings.heartbeat and held.epoch == self._epoch and held.health() is Health.LIVE:
            self._call = threading.Thread(
                target=self._get, args=(settings.heartbeat,), name="pulse", daemon=True
            )
            self._call.start()

    def _get(self, setting: str) -> None:
        """No cause quotes the URL, which is a secret."""
        from urllib.error import HTTPError, URLError
        from urllib.request import urlopen

        trouble = None
        try:
            url = Secrets(self._viewer.folder.root, os.environ).reveal(setting).strip()
            if not url.startswith(("http://", "https://")):
                raise UsageError("it is not an http or https URL")
            with urlopen(url, timeout=_PATIENCE_SECONDS) as answer:
                content_type = answer.headers.get_content_type()
                trouble = login_trouble(url, answer.url, content_type, answer.read(PAGE_START_BYTES))
        except UsageError as error:
            trouble = str(error)
        except HTTPError as error:
            with error:
                trouble = f"the server answered {error.code}"
        except Exception as error:
            cause = error.reason if isinstance(error, URLError) else error
            trouble = getattr(cause, "strerror", None) or type(cause).__name__
        if trouble and trouble != self._trouble:
            _log.warning("cannot call the heartbeat URL: %s", trouble)
        self._trouble = trouble
