"""Runs the webhook's HTTP server in a thread, beside the engine."""

import asyncio
import logging
import os
import resource
import socket
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

from aiohttp import web

from dawnline.core.common import limits
from dawnline.core.common.errors import RefusedError
from dawnline.core.workspace.trigger_queue import TriggerQueue
from dawnline.core.workspace.webhook_access import WebhookAccess
from dawnline.core.workspace.workspace import Workspace
from dawnline.tui.webhook.routes import WebhookRoutes

_log = logging.getLogger(__name__)
_READING_THREADS = 2  # More would only take time from the engine's thread.
_ACCEPTED_AT_ONCE = 16  # This is how far the open connections can get ahead of `_make_room`.
_SHUTDOWN_SECONDS = 1


@contextmanager
def serving_webhook(workspace: Workspace, host: str, port: int) -> Iterator[int]:
    """Serve the webhook, and yield the port."""
    with ExitStack() as resources:
        listener = resources.enter_context(_listen(host, port))
        for name in WebhookAccess(workspace.state).unset_variables():
            _log.warning("the variable %s is not set or is empty, so its webhook refuses every call", name)
        queue = resources.enter_context(TriggerQueue(workspace.state, limits.WEBHOOK_WAIT_SECONDS))
        # With a factory, the runner does not make its loop that of this thread.
        runner = resources.enter_context(asyncio.Runner(loop_factory=asyncio.new_event_loop))
        server = _WebhookServer(WebhookRoutes(workspace, queue))
        runner.run(server.start(listener))
        loop = runner.get_loop()
        thread = threading.Thread(target=loop.run_forever, name="webhook", daemon=True)
        thread.start()
        try:
            yield listener.getsockname()[1]
        finally:
            queue.stop_waiting()
            asyncio.run_coroutine_threadsafe(server.stop(), loop).result()
            loop.call_soon_threadsafe(loop.stop)
            thread.join()


def _listen(host: str, port: int) -> socket.socket:
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        family, _, _, _, address = min(found, key=lambda each: each[0] != socket.AF_INET)
        return socket.create_server(address, family=family)
    except (socket.gaierror, UnicodeError) as error:
        raise RefusedError(f"cannot listen on {host}:{port}: the host is not known") from error
    except OSError as error:
        raise RefusedError(f"cannot listen on {host}:{port}: {os.strerror(error.errno or 0)}") from error


class _WebhookServer:
    """Accepts connections, and limits their number, because the engine needs file descriptors too."""

    def __init__(self, routes: WebhookRoutes) -> None:
        self._routes = routes
        open_files, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
        self._max_connections = limits.WEBHOOK_CONNECTIONS
        if open_files != resource.RLIM_INFINITY:
            self._max_connections = min(self._max_connections, open_files // 2)

    async def start(self, listener: socket.socket) -> None:
        loop = asyncio.get_running_loop()
        loop.set_default_executor(ThreadPoolExecutor(_READING_THREADS, "webhook reader"))
        # aiohttp logs each malformed request with its text, which may hold a token.
        silent = logging.getLogger(f"{__name__}.aiohttp")
        silent.disabled = True
        self._runner = web.AppRunner(
            self._routes.application(),
            logger=silent,
            access_log=None,
            auto_decompress=False,
            keepalive_timeout=limits.WEBHOOK_IDLE_SECONDS,  # This also limits the wait for the headers.
            shutdown_timeout=_SHUTDOWN_SECONDS,
        )
        await self._runner.setup()
        self._server = await loop.create_server(
            self._new_connection, sock=listener, backlog=_ACCEPTED_AT_ONCE
        )
        listener.listen(socket.SOMAXCONN)  # asyncio has also used its `backlog` for the system's queue.

    async def stop(self) -> None:
        self._server.close()
        await self._runner.cleanup()

    def _new_connection(self) -> web.RequestHandler:
        assert self._runner.server
        self._make_room(self._runner.server.connections)
        return self._runner.server()

    def _make_room(self, connections: list[web.RequestHandler]) -> None:
        """At the limit, close the oldest connections. So idle clients cannot keep a new caller out."""
        if len(connections) < self._max_connections:
            return
        busy = self._routes.busy_connections
        transports = [each.transport for each in connections if each.transport and each not in busy]
        closable = [transport for transport in transports if not transport.is_closing()]
        excess = len(closable) + len(busy) + 1 - self._max_connections
        for transport in closable[: max(0, excess)]:
            transport.abort()
