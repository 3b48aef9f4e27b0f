"""Applies pending requests, each wholly or not at all, and answers them."""

import logging
from collections.abc import Callable
from typing import Any

from dawnline.core.dispatch.requests import (
    Acknowledge,
    Backfill,
    CancelBackfill,
    Deploy,
    ImportHistory,
    Operation,
    ProbeNow,
    Run,
)
from dawnline.core.engine.acknowledgements import apply_acknowledge
from dawnline.core.engine.backfills import apply_backfill, apply_cancel
from dawnline.core.engine.deploys import apply_deploy
from dawnline.core.engine.imports import apply_import
from dawnline.core.engine.ledger import Ledger, Result
from dawnline.core.engine.operations import apply_operation
from dawnline.core.engine.probe_requests import apply_probe
from dawnline.core.engine.runs import apply_run
from dawnline.core.engine.scope import Scope
from dawnline.core.errors import DawnlineError
from dawnline.core.store import requests
from dawnline.core.store.database import is_database_trouble
from dawnline.core.store.requests import Request, RequestState

_log = logging.getLogger(__name__)
_APPLY: dict[type, Callable[[Ledger, Any, Request], Result]] = {
    Operation: apply_operation,
    Deploy: apply_deploy,
    Run: apply_run,
    ProbeNow: apply_probe,
    Acknowledge: apply_acknowledge,
    Backfill: apply_backfill,
    CancelBackfill: apply_cancel,
    ImportHistory: apply_import,
}


def answer_requests(ledger: Ledger, scope: Scope) -> bool:
    """Whether there were any."""
    pending = requests.pending(ledger.connection)
    for request in pending:
        catalog = ledger.catalog
        state = RequestState.REFUSED
        try:
            with ledger.connection.begin_nested():
                ask = requests.ask_of(ledger.connection, request.id)
                result = _APPLY[type(ask)](ledger, ask, request)
        except DawnlineError as refusal:
            ledger.catalog, result = catalog, Result(str(refusal))
        except Exception as error:  # left pending, it would stop every engine that met it
            if is_database_trouble(ledger.connection, error):
                raise
            _log.exception("request %s could not be applied", request.id)
            ledger.catalog, result = catalog, Result(f"the engine could not apply it: {error!r}")
        else:
            state = RequestState.APPLIED
            if isinstance(ask, Run):
                scope.serve(request.id)
        requests.answer(ledger.connection, request.id, state, result.text, ledger.now, list(result.affected))
        _log.info("%s %s by %s: %s (%s)", request.verb, request.subject, request.user, state, result.text)
    return bool(pending)
