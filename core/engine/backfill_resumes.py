"""Resumes a backfill, so that it repeats what has not succeeded and then goes on with its other days."""

from dataclasses import replace

from sqlalchemy import Connection

from dawnline.core.common.errors import RefusedError
from dawnline.core.common.wording import count, first_names
from dawnline.core.engine.backfill_days import action_on_resumed_day, held_by_failure, unfinished_on
from dawnline.core.engine.backfills import refuse_unknown_reruns, require_backfill
from dawnline.core.engine.transaction import EngineTransaction, RequestResult
from dawnline.core.model.requests import ResumeBackfill
from dawnline.core.model.states import UNSUCCESSFUL
from dawnline.core.scheduling.operations import Refusal
from dawnline.core.store import backfills, instances, retention
from dawnline.core.store.backfills import BackfillState, StoredBackfill
from dawnline.core.store.catalog import Catalog
from dawnline.core.store.requests import Request

_MOST_REASONS = 12


def apply_resume(transaction: EngineTransaction, resume: ResumeBackfill, request: Request) -> RequestResult:
    backfill = resumed_backfill(transaction.connection, transaction.catalog, resume)
    backfills.save(transaction.connection, backfill)
    return RequestResult(f"backfill {backfill.request}: {count(len(backfill.days_to_come), 'day')} to go")


def resumed_backfill(connection: Connection, catalog: Catalog, resume: ResumeBackfill) -> StoredBackfill:
    """Return the backfill as the resume would leave it. Raise an error if the resume is refused."""
    before = require_backfill(connection, resume.backfill)
    if before.state is BackfillState.SUCCEEDED:
        raise RefusedError(f"backfill {before.request} has succeeded, so there is nothing to resume")
    if before.state is BackfillState.CANCELLED:
        left = [*before.open_days, *before.days_to_come] or before.days
        raise RefusedError(
            f"backfill {before.request} was cancelled, and cannot be resumed;"
            f" start a new one with --from {min(left)} --to {max(left)}"
        )
    after = replace(
        before,
        parallel=resume.parallel or before.parallel,
        slots=resume.slots or before.slots,
        keep_going=resume.keep_going or before.keep_going,
        fresh_params=resume.fresh_params or before.fresh_params,
    )
    _refuse_deleted_days(connection, catalog, before)
    _refuse_if_nothing_changes(connection, catalog, before, has_new_options=after != before)
    # Every open day waits for its turn again. So no active day waits for one that has not had its turn.
    return replace(
        after, state=BackfillState.RUNNING, stopped_days=[], days_to_resume=before.open_days, is_resumed=True
    )


def _refuse_deleted_days(connection: Connection, catalog: Catalog, backfill: StoredBackfill) -> None:
    """Refuse if retention has deleted what a resume must know. A deleted failure would pass as done."""
    purged = set(retention.purged_days(connection, backfill.first, backfill.last))
    members = [each for each in backfills.members_of(connection, backfill.request) if each.day in purged]
    stored = instances.by_keys(connection, [member.instance for member in members])
    if deleted := [member.day for member in members if member.instance not in stored]:
        raise RefusedError(
            f"retention has deleted what backfill {backfill.request} did on {min(deleted)};"
            " start a new backfill"
        )
    for day in sorted(purged.intersection(backfill.days[backfill.days_opened :])):
        refuse_unknown_reruns(connection, catalog, backfill.nodes, day)


def _refuse_if_nothing_changes(
    connection: Connection, catalog: Catalog, backfill: StoredBackfill, *, has_new_options: bool
) -> None:
    is_running = backfill.state is BackfillState.RUNNING
    if has_new_options and (is_running or backfill.days_to_come):
        return
    unfinished = unfinished_on(connection, backfill, backfill.open_days)
    failed = [each for each in unfinished if each.state in UNSUCCESSFUL]
    actions = {each.key: action_on_resumed_day(each, catalog) for each in failed}
    if any(not isinstance(action, Refusal) for action in actions.values()):
        return
    if failed:
        reasons = [f"{catalog.id_of(key)} {action}" for key, action in actions.items()]
        if backfill.days_to_come and not backfill.keep_going:
            reasons.append("Add --keep-going to run the other days.")
        shown = reasons if len(reasons) <= _MOST_REASONS else [*reasons[: _MOST_REASONS - 1], reasons[-1]]
        raise RefusedError("\n".join([f"backfill {backfill.request} has nothing that it may repeat", *shown]))
    if is_running:
        raise RefusedError(f"backfill {backfill.request} is still running, and nothing in it has failed")
    if not backfill.days_to_come:
        held = held_by_failure(connection, catalog, unfinished)
        if unfinished and all(each.key in held for each in unfinished):
            causes = instances.by_keys(connection, held).values()
            names = [catalog.id_of(each.key) for each in causes if each.state in UNSUCCESSFUL]
            raise RefusedError(
                f"backfill {backfill.request} waits for {first_names(names, 3)}, outside the backfill;"
                " rerun that first"
            )
