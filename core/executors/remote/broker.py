"""Celery, which tells the workers of a pool that an attempt is there to be claimed."""

import logging
import os
import re
import ssl
import threading
from collections.abc import Callable, Collection
from contextlib import closing
from pathlib import Path
from queue import SimpleQueue
from typing import Any
from urllib.parse import quote

from dawnline.core.error_chain import is_caused_by
from dawnline.core.errors import DawnlineError, RefusedError, UnreachableError, UsageError
from dawnline.core.executors.remote.broker_tls import split_tls_settings
from dawnline.core.project.names import fold
from dawnline.core.project.secrets import Secrets
from dawnline.core.project.urls import BROKER_SCHEMES, secret_spans
from dawnline.core.store.claims import AttemptId

_log = logging.getLogger("dawnline.core.engine")
_TASK = "dawnline.attempt"
_PATIENCE_SECONDS = 5


def queue_of(project: str, pool: str) -> str:
    return ".".join(quote(fold(part), safe="") for part in ("dawnline", project, pool))


class BrokerDownError(UnreachableError):
    """It does not answer, as against refusing us."""


class Broker:
    def __init__(self, setting: str, root: Path) -> None:
        try:
            from celery import Celery
        except ImportError:
            raise RefusedError("Celery is not installed: pip install 'dawnline[celery]'") from None
        self.setting, url = setting, Secrets(root, os.environ).reveal(setting).strip()
        spans = secret_spans(url)
        if spans is None or url.partition("://")[0] not in BROKER_SCHEMES:
            raise UsageError("executor.broker: expected a URL like redis://:password@host:6379/0")
        for start, end in reversed(spans.values()):  # as typed, a password may hold what ends one in a URL
            url = url[:start] + quote(url[start:end], safe="%") + url[end:]
        self.name = re.sub(r"//.*@", "//", url).partition("?")[0]
        url, tls_settings = split_tls_settings(url)
        self.app: Celery = Celery("dawnline", set_as_current=False, fixups=[])
        timeouts = dict.fromkeys(("socket_timeout", "socket_connect_timeout"), _PATIENCE_SECONDS)
        self.app.conf.update(
            broker_read_url=url,  # unlike broker_url, these do not yield to Celery's own variables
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
        try:
            with self.app.connection_for_read() as connection:
                connection.ensure_connection(max_retries=0)
        except Exception as error:  # each transport has errors of its own
            kind = BrokerDownError if _is_outage(error) else UnreachableError
            raise kind(f"cannot use the broker {self.name}: {error}") from None

    def close(self) -> None:
        self.app.close()


def _is_outage(error: Exception) -> bool:
    return is_caused_by(error, OSError) and not is_caused_by(error, ssl.SSLCertVerificationError)


class Publisher:
    """Sends on a thread of its own. A message that cannot be sent is dropped, as workers also look."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._messages: SimpleQueue[tuple[str, str, AttemptId] | None] = SimpleQueue()
        self._thread = threading.Thread(target=self._run, name="publisher", daemon=True)

    def send(self, setting: str, queue: str, attempt: AttemptId) -> None:
        if self._thread.ident is None:
            self._thread.start()
        self._messages.put((setting, queue, attempt))

    def close(self) -> None:
        self._messages.put(None)
        if self._thread.is_alive():
            self._thread.join(1)

    def _run(self) -> None:
        message, told = self._messages.get(), None
        while message:
            try:
                with closing(Broker(message[0], self._root)) as broker:
                    broker.check()
                    with broker.app.connection_for_write() as connection:
                        producer = broker.app.amqp.Producer(connection)
                        while message and message[0] == broker.setting:
                            broker.app.send_task(
                                _TASK, tuple(message[2]), queue=message[1], producer=producer
                            )
                            message, told = self._messages.get(), None
            except Exception as error:
                text = str(error if isinstance(error, DawnlineError) else f"cannot use the broker: {error}")
                if told is not None:  # the first failure may be no more than a connection gone stale
                    if told != text:
                        _log.warning("%s; workers find their tasks a few seconds late", text)
                    message = self._messages.get()
                    while message and not self._messages.empty():
                        message = self._messages.get()
                told = "" if told is None else text


class Subscriber:
    """A Celery worker in a thread, which only passes ids on."""

    def __init__(self, broker: Broker, queues: Collection[str], offer: Callable[[AttemptId], None]) -> None:
        def attempt(instance: int, number: int) -> None:
            offer(AttemptId(int(instance), int(number)))

        broker.app.set_default()  # which is where the worker's thread looks its task up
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
        for queue in set(queues) - self._queues:
            self._queues.add(queue)
            self._worker.consumer.call_soon(self._worker.consumer.add_task_queue, queue)
