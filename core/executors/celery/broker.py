"""Uses Celery to tell the workers of a pool that they can claim an attempt."""

import logging
import os
import re
import ssl
import threading
from collections.abc import Callable, Collection
from contextlib import closing
from pathlib import Path
from queue import SimpleQueue
from typing import Any, NamedTuple
from urllib.parse import quote

from dawnline.core.common.error_chain import is_caused_by
from dawnline.core.common.errors import DawnlineError, RefusedError, UnreachableError, UsageError
from dawnline.core.common.names import fold
from dawnline.core.common.urls import BROKER_SCHEMES, secret_spans
from dawnline.core.config.inline_secrets import Secrets
from dawnline.core.executors.celery.broker_tls import split_tls_settings
from dawnline.core.model.definitions import Settings
from dawnline.core.store.worker_claims import AttemptId

_log = logging.getLogger("dawnline.core.engine")
_TASK = "dawnline.attempt"
_TIMEOUT_SECONDS = 5


def queue_name(settings: Settings, pool: str) -> str:
    """Return the name of a pool's queue: `dawnline.shop.default`, or `dawnline.shop@dev.default`."""
    project = quote(fold(settings.project), safe="")
    if settings.environment:
        project += f"@{settings.environment}"
    return f"dawnline.{project}.{quote(fold(pool), safe='')}"


class BrokerDownError(UnreachableError):
    """The broker does not answer. A refused login is a different error."""


class Broker:
    """A Celery app for the URL in `executor.broker`."""

    def __init__(self, setting: str, root: Path) -> None:
        try:
            from celery import Celery
        except ImportError:
            raise RefusedError("Celery is not installed: pip install 'dawnline[celery]'") from None
        self.setting = setting
        url = Secrets(root, os.environ).reveal(setting).strip()
        spans = secret_spans(url)
        if spans is None or url.partition("://")[0] not in BROKER_SCHEMES:
            raise UsageError("executor.broker: expected a URL like redis://:password@host:6379/0")
        for start, end in reversed(spans.values()):  # A password may hold a character such as / or #.
            url = url[:start] + quote(url[start:end], safe="%") + url[end:]
        self.name = re.sub(r"//.*@", "//", url).partition("?")[0]  # the URL without its secrets
        url, tls_settings = split_tls_settings(url)
        self.app: Celery = Celery("dawnline", set_as_current=False, fixups=[])
        timeouts = dict.fromkeys(("socket_timeout", "socket_connect_timeout"), _TIMEOUT_SECONDS)
        self.app.conf.update(
            broker_read_url=url,  # Unlike broker_url, no environment variable overrides these.
            broker_write_url=url,
            broker_use_ssl=tls_settings,
            broker_connection_max_retries=None,
            broker_connection_retry_on_startup=True,
            broker_transport_options={"max_retries": 0, "socket_keepalive": True, **timeouts},
            accept_content=["json"],
            task_serializer="json",
            task_ignore_result=True,
            task_publish_retry=False,
            task_create_missing_queue_exchange_type="direct",
            worker_enable_remote_control=False,
            worker_prefetch_multiplier=0,
        )

    def check(self) -> None:
        """Connect once. Raise UnreachableError if that fails."""
        try:
            with self.app.connection_for_read() as connection:
                connection.ensure_connection(max_retries=0)
        except Exception as error:  # Each transport has its own errors.
            error_class = BrokerDownError if _is_outage(error) else UnreachableError
            raise error_class(f"cannot use the broker {self.name}: {error}") from None

    def close(self) -> None:
        self.app.close()


def _is_outage(error: Exception) -> bool:
    """Return whether the error is a network failure, and not a refused login or a bad certificate."""
    return is_caused_by(error, OSError) and not is_caused_by(error, ssl.SSLCertVerificationError)


class _BrokerMessage(NamedTuple):
    broker_setting: str
    queue: str
    attempt: AttemptId


class Publisher:
    """Sends the ids of attempts to the broker, on its own thread.

    A message that cannot be sent is dropped, because workers also look for attempts in the database.
    """

    def __init__(self, root: Path) -> None:
        self._root = root
        self._messages: SimpleQueue[_BrokerMessage | None] = SimpleQueue()
        self._thread = threading.Thread(target=self._run, name="publisher", daemon=True)

    def send(self, setting: str, queue: str, attempt: AttemptId) -> None:
        if self._thread.ident is None:
            self._thread.start()
        self._messages.put(_BrokerMessage(setting, queue, attempt))

    def close(self) -> None:
        self._messages.put(None)
        if self._thread.is_alive():
            self._thread.join(1)

    def _run(self) -> None:
        """Send messages until `close`. Connect again after an error, or when the broker's URL changes."""
        message = self._messages.get()
        has_failed = False
        logged_error = None
        while message:
            try:
                with closing(Broker(message.broker_setting, self._root)) as broker:
                    broker.check()
                    with broker.app.connection_for_write() as connection:
                        producer = broker.app.amqp.Producer(connection)
                        while message and message.broker_setting == broker.setting:
                            arguments = tuple(message.attempt)
                            broker.app.send_task(_TASK, arguments, queue=message.queue, producer=producer)
                            has_failed = False
                            logged_error = None
                            message = self._messages.get()
            except Exception as error:
                if not has_failed:  # The connection may only have expired, so try the same message again.
                    has_failed = True
                    continue
                text = str(error) if isinstance(error, DawnlineError) else f"cannot use the broker: {error}"
                if text != logged_error:
                    _log.warning("%s; workers find their tasks a few seconds late", text)
                    logged_error = text
                message = self._newest_message()

    def _newest_message(self) -> _BrokerMessage | None:
        """Wait for a message, and drop all but the newest."""
        message = self._messages.get()
        while message and not self._messages.empty():
            message = self._messages.get()
        return message


class Subscriber:
    """Runs a Celery worker in a thread. It runs no task itself, but passes each attempt's id to `offer`."""

    def __init__(self, broker: Broker, queues: Collection[str], offer: Callable[[AttemptId], None]) -> None:
        def attempt(instance: int, number: int) -> None:
            offer(AttemptId(int(instance), int(number)))

        broker.app.set_default()  # The worker's thread looks for its task in the default app.
        broker.app.task(name=_TASK, shared=False)(attempt)
        self._queues = set(queues)
        self._worker: Any = broker.app.WorkController(
            queues=sorted(queues),
            pool_cls="solo",
            concurrency=1,
            without_gossip=True,
            without_mingle=True,
            without_heartbeat=True,
        )
        self._thread = threading.Thread(target=self._worker.start, name="celery", daemon=True)
        self._thread.start()

    @property
    def is_alive(self) -> bool:
        return self._thread.is_alive()

    def add(self, queues: Collection[str]) -> None:
        """Listen to these queues too."""
        for queue in set(queues) - self._queues:
            self._queues.add(queue)
            self._worker.consumer.call_soon(self._worker.consumer.add_task_queue, queue)
