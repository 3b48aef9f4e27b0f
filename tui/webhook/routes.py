"""Answers `POST /trigger/NODE` and `GET /runs/RUN`. Every error is a JSON object with the field `error`."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Callable
from http import HTTPStatus
from typing import TypeVar

from aiohttp import web
from aiohttp.http import HttpProcessingError
from aiohttp.typedefs import Handler

from dawnline.core.common import limits
from dawnline.core.common.errors import DawnlineError, RefusedError, UnreachableError, UsageError
from dawnline.core.model.requests import Trigger
from dawnline.core.workspace.trigger_queue import TooManyRunsError, TriggerQueue, UnknownOutcomeError
from dawnline.core.workspace.triggers import DeletedRunError, TriggeredRun
from dawnline.core.workspace.webhook_access import NoWebhookError, WebhookAccess, WrongTokenError
from dawnline.core.workspace.workspace import Workspace
from dawnline.tui.cli import json_output
from dawnline.tui.webhook.call_body import parse_trigger
from dawnline.tui.webhook.rates import RateLimit

Target = TypeVar("Target", str, int)  # a node's name, or a run's number

_log = logging.getLogger(__name__)
_LOG_EVERY_SECONDS = 60


class HttpRefusalError(RefusedError):
    """Reports a refusal that only HTTP has, with its status."""

    def __init__(self, status: int, text: str) -> None:
        super().__init__(text)
        self.status = status


# The first class that matches an error gives its status.
_STATUSES = {
    WrongTokenError: HTTPStatus.UNAUTHORIZED,
    NoWebhookError: HTTPStatus.NOT_FOUND,
    DeletedRunError: HTTPStatus.GONE,
    TooManyRunsError: HTTPStatus.TOO_MANY_REQUESTS,
    UsageError: HTTPStatus.BAD_REQUEST,
    UnreachableError: HTTPStatus.SERVICE_UNAVAILABLE,
    DawnlineError: HTTPStatus.CONFLICT,
}
_HEADERS: dict[int, dict[str, str]] = {
    HTTPStatus.UNAUTHORIZED: {"WWW-Authenticate": "Bearer"},
    HTTPStatus.TOO_MANY_REQUESTS: {"Retry-After": "1"},
    HTTPStatus.SERVICE_UNAVAILABLE: {"Retry-After": "5"},
}


class WebhookRoutes:
    """Handles the calls in the server's event loop. It reads the database only in other threads."""

    def __init__(self, workspace: Workspace, queue: TriggerQueue) -> None:
        self.busy_connections: set[web.RequestHandler] = set()  # Their callers wait for a run to be made.
        self._triggers = workspace.triggers
        self._access = WebhookAccess(workspace.state)
        self._queue = queue
        self._trigger_rate = RateLimit(limits.WEBHOOK_BURST, limits.WEBHOOK_TRIGGERS_A_SECOND)
        self._status_rate = RateLimit(limits.WEBHOOK_BURST, limits.WEBHOOK_READS_A_SECOND)
        # Callers without a token have their own limit, so they cannot use up that of a node.
        self._stranger_rate = RateLimit(limits.WEBHOOK_BURST, limits.WEBHOOK_READS_A_SECOND)
        self._unlogged: Counter[int] = Counter()  # refusals, by status
        self._next_log = 0.0

    def application(self) -> web.Application:
        @web.middleware
        async def errors_as_json(request: web.Request, handler: Handler) -> web.StreamResponse:
            try:
                return await handler(request)
            except Exception as error:
                return self._error_response(error)

        application = web.Application(client_max_size=limits.WEBHOOK_BODY_BYTES, middlewares=[errors_as_json])
        application.router.add_post("/trigger/{node}", self._post_trigger)
        application.router.add_get("/runs/{run:[0-9]{1,9}}", self._get_run)
        return application

    async def _post_trigger(self, request: web.Request) -> web.Response:
        node = await self._authorize(request, self._access.check_node, request.match_info["node"])
        _check_rate(self._trigger_rate, node, f"triggers of {node}")
        trigger = parse_trigger(node, await _read_body(request))
        self.busy_connections.add(request.protocol)
        try:
            run = await self._make_run(trigger, f"webhook from {request.remote}")
        finally:
            self.busy_connections.discard(request.protocol)
        return web.json_response(run.as_json())

    async def _make_run(self, trigger: Trigger, caller: str) -> TriggeredRun:
        answer = self._queue.submit(trigger, caller)
        try:
            # The queue answers sooner than this, unless the database keeps it waiting.
            return await asyncio.wait_for(asyncio.wrap_future(answer), 2.5 * limits.WEBHOOK_WAIT_SECONDS)
        except TimeoutError:
            error_class = UnreachableError if answer.cancel() else UnknownOutcomeError
            raise error_class("the state database did not answer in time") from None

    async def _get_run(self, request: web.Request) -> web.Response:
        run = int(request.match_info["run"])
        node = await self._authorize(request, self._access.check_run, run)
        _check_rate(self._status_rate, node, f"questions about the runs of {node}")
        state, views = await asyncio.to_thread(self._triggers.status, run)
        instances = [json_output.instance(view) for view in views]
        return web.json_response({"run": run, "node": node, "state": state, "instances": instances})

    async def _authorize(
        self, request: web.Request, check: Callable[[Target, bytes], str], target: Target
    ) -> str:
        """Return the node's name, if the caller has sent its token."""
        scheme, _, text = request.headers.get("Authorization", "").partition(" ")
        token = text.encode(errors="surrogateescape").strip() if scheme.lower() == "bearer" else b""
        try:
            async with asyncio.timeout(limits.WEBHOOK_WAIT_SECONDS):
                return await asyncio.to_thread(check, target, token)
        except TimeoutError:
            raise UnreachableError("the state database did not answer in time") from None
        except RefusedError:
            _check_rate(self._stranger_rate, None, "calls without a valid token")
            raise

    def _error_response(self, error: Exception) -> web.Response:
        document: dict[str, object] = {"error": str(error)}
        headers = {}
        detail = ""  # for the log only, because it may name a file or a server
        if isinstance(error, web.HTTPException):
            status = error.status
            document["error"] = f"{error.reason.lower()}; use POST /trigger/NODE or GET /runs/RUN"
            if "Allow" in error.headers:
                headers["Allow"] = error.headers["Allow"]
        elif isinstance(error, HttpRefusalError):
            status = error.status
        elif isinstance(error, DawnlineError):
            status = next(status for kind, status in _STATUSES.items() if isinstance(error, kind))
        else:
            status = HTTPStatus.INTERNAL_SERVER_ERROR
            document["error"] = "the server failed; see its log"
            detail = repr(error)
        if isinstance(error, UnreachableError):
            document = _unavailable(may_start=isinstance(error, UnknownOutcomeError))
            detail = str(error)
        self._log_refusal(status, detail)
        return web.json_response(document, status=status, headers=headers | _HEADERS.get(status, {}))

    def _log_refusal(self, status: int, detail: str) -> None:
        """Log one line a minute at most, so that a flood cannot fill the log."""
        self._unlogged[int(status)] += 1
        if time.monotonic() >= self._next_log:
            counts = ", ".join(f"{number} with {code}" for code, number in sorted(self._unlogged.items()))
            _log.warning("the webhook has refused calls: %s%s", counts, f" ({detail})" if detail else "")
            self._unlogged.clear()
            self._next_log = time.monotonic() + _LOG_EVERY_SECONDS


def _unavailable(*, may_start: bool) -> dict[str, object]:
    if may_start:
        text = "the state database did not answer, and the run may still start; call again with the same key"
    else:
        text = "the engine or its database did not answer, and nothing was started; call again later"
    return {"error": text, "may_start": may_start}


def _check_rate(limit: RateLimit, name: str | None, what: str) -> None:
    if not limit.take(name):
        text = f"too many {what}: the limit is {limit.burst} at once, and then {limit.per_second} a second"
        raise HttpRefusalError(HTTPStatus.TOO_MANY_REQUESTS, text)


async def _read_body(request: web.Request) -> bytes:
    too_large = HttpRefusalError(
        HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
        f"the body is too large: the limit is {limits.WEBHOOK_BODY_BYTES:,} bytes",
    )
    if (request.content_length or 0) > limits.WEBHOOK_BODY_BYTES:
        raise too_large
    try:
        async with asyncio.timeout(limits.WEBHOOK_WAIT_SECONDS):
            return await request.read()
    except web.HTTPRequestEntityTooLarge:
        raise too_large from None
    except TimeoutError:
        text = f"the body did not arrive within {limits.WEBHOOK_WAIT_SECONDS} seconds"
        raise HttpRefusalError(HTTPStatus.REQUEST_TIMEOUT, text) from None
    except (web.RequestPayloadError, HttpProcessingError, ConnectionError):
        raise UsageError("the body is incomplete, or its chunks are malformed") from None
