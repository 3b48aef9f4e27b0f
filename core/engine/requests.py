"""Applies pending requests, each wholly or not at all, and answers them."""

import logging
from collections.abc import Callable
from typing import Any

from dawnline.core.common.errors import DawnlineError
from dawnline.core.engine.acknowledgements import apply_acknowledge
from dawnline.core.engine.backfill_resumes import apply_resume
from dawnline.core.engine.backfills import apply_backfill, apply_cancel
from dawnline.core.engine.deploys import apply_deploy
from dawnline.core.engine.engine_scope import EngineScope
from dawnline.core.engine.history_import import apply_import
from dawnline.core.engine.missed_days import apply_store_missed
from dawnline.core.engine.operations import apply_operation
from dawnline.core.engine.pauses import apply_pause
from dawnline.core.engine.probe_requests import apply_probe
from dawnline.core.engine.runs import apply_run
from dawnline.core.engine.transaction import EngineTransaction, RequestResult
from dawnline.core.engine.triggers import apply_trigger
from dawnline.core.model.requests import (
    Acknowledge,
    Backfill,
    BeginPause,
    CancelBackfill,
    Deploy,
    EndPause,
    ImportHistory,
    Operation,
    ProbeNow,
    ResumeBackfill,
    Run,
    StoreMissed,
    Trigger,
)
from dawnline.core.store import requests
from dawnline.core.store.database import is_database_trouble
from dawnline.core.store.requests import Request, RequestState

_log = logging.getLogger(__name__)
_APPLY: dict[type, Callable[[EngineTransaction, Any, Request], RequestResult]] = {
    Operation: apply_operation,
    BeginPause: apply_pause,
    EndPause: apply_pause,
    Deploy: apply_deploy,
    Run: apply_run,
    Trigger: apply_trigger,
    ProbeNow: apply_probe,
    Acknowledge: apply_acknowledge,
    Backfill: apply_backfill,
    ResumeBackfill: apply_resume,
    CancelBackfill: apply_cancel,
    ImportHistory: apply_import,
    StoreMissed: apply_store_missed,
}


def answer_requests(transaction: EngineTransaction, scope: EngineScope) -> bool:
    """Apply and answer the pending requests. Return whether there were any."""
    pending = requests.pending(transaction.connection)
    for request in pending:
        # A failed deploy may have replaced the catalog, so keep this one to put back.
        catalog = transaction.catalog
        state = RequestState.REFUSED
        try:
            with transaction.connection.begin_nested():
                body = requests.read_body(transaction.connection, request.id)
                result = _APPLY[type(body)](transaction, body, request)
        except DawnlineError as refusal:
            transaction.catalog = catalog
            result = RequestResult(str(refusal))
        except Exception as error:  # A request that stayed pending would stop every engine that met it.
            if is_database_trouble(transaction.connection, error):
                raise
            _log.exception("request %s could not be applied", request.id)
            transaction.catalog = catalog
            result = RequestResult(f"the engine could not apply it: {error!r}")
        else:
            state = RequestState.APPLIED
            if isinstance(body, Run) or (isinstance(body, Trigger) and body.is_awaited):
                scope.add_request(request.id)
        requests.answer(
            transaction.connection, request.id, state, result.text, transaction.now, list(result.affected)
        )
        _log.info("%s %s by %s: %s (%s)", request.verb, request.subject, request.user, state, result.text)
    return bool(pending)
