"""Defines the commands that change instances, such as `rerun`, `kill` and `freeze`."""

from collections import Counter
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated

import typer

from dawnline.core.common.errors import RefusedError, UsageError
from dawnline.core.common.plain_text import literal_text
from dawnline.core.common.wording import count, first_names
from dawnline.core.model.ids import parse_relative_day, split_item_id
from dawnline.core.model.requests import Operation, OperationType
from dawnline.core.model.states import PENDING, State
from dawnline.tui.cli import completion
from dawnline.tui.cli.confirmation import ConfirmationFlags
from dawnline.tui.cli.listings import note_pauses, tally
from dawnline.tui.cli.operation_previews import print_preview
from dawnline.tui.cli.options import (
    DryRun,
    FreshParams,
    FullRefresh,
    Id,
    Items,
    Json,
    Message,
    Yes,
    open_workspace,
)
from dawnline.tui.cli.output import note, print_json, say
from dawnline.tui.cli.selectors import Connections, Days, Owners, SelectorOptions, States, Workflows

if TYPE_CHECKING:
    from dawnline.core.workspace.workspace import Workspace

_OptionalIds = Annotated[list[str] | None, typer.Argument(metavar="ID", autocompletion=completion.instances)]
_SELECTORS = "--state, --day, --workflow, --owner or --connection"


def rerun(
    context: typer.Context,
    ids: _OptionalIds = None,
    state: States = None,
    day: Days = None,
    workflow: Workflows = None,
    owner: Owners = None,
    connection: Connections = None,
    item: Items = None,
    all_items: Annotated[
        bool, typer.Option("--all-items", help="A loop also repeats the items that succeeded.")
    ] = False,
    downstream: Annotated[bool, typer.Option("--downstream", help="Also rerun all its descendants.")] = False,
    through: Annotated[
        str | None, typer.Option(metavar="D", help="Follow previous-cycle edges too, up to this day.")
    ] = None,
    leave_out: Annotated[
        list[str] | None,
        typer.Option(
            metavar="ID", help="A descendant or a match not to rerun.", autocompletion=completion.instances
        ),
    ] = None,
    restart: Annotated[
        bool, typer.Option("--restart", help="Kill a running instance, and run it again.")
    ] = False,
    fresh_params: FreshParams = False,
    full_refresh: FullRefresh = False,
    yes: Yes = False,
    dry_run: DryRun = False,
    message: Message = None,
    json: Json = False,
) -> None:
    """Run finished instances again.

    A loop that did not succeed repeats only the items that did not.

    dawnline rerun import_orders --yes -m "the export is complete now"
    dawnline rerun import_orders@2026-03-01 --downstream --dry-run
    dawnline rerun export --item eu --item us
    dawnline rerun --state failed --connection warehouse
    """
    selectors = SelectorOptions(state, day, workflow, owner, connection)
    _check_targets(ids, item, selectors)
    if (through or (leave_out and not selectors)) and not downstream:
        raise UsageError(f"{'--through' if through else '--leave-out'} needs --downstream")
    if all_items and item:
        raise UsageError("give --item or --all-items, not both")
    workspace = open_workspace(context)
    keys = _keys(workspace, ids or [], item)
    if (
        ids
        and all_items
        and not downstream
        and not any(map(workspace.instances.is_loop, workspace.instances.get(keys)))
    ):
        raise UsageError(f"--all-items needs a loop, but {literal_text(ids[0])} is not one")
    operation = Operation(
        OperationType.RERUN,
        keys,
        downstream=downstream,
        through=parse_relative_day(through, workspace.overview().today) if through else None,
        leave_out=frozenset(_keys(workspace, leave_out or [])),
        fresh_params=fresh_params,
        restart=restart,
        all_items=all_items,
        full_refresh=full_refresh,
    )
    operate(workspace, operation, ConfirmationFlags(yes, dry_run, message, json), selectors)


def _instance_command(verb: OperationType, help: str) -> Callable[..., None]:
    """Build a command that takes the ids of instances, or selectors."""

    def command(
        context: typer.Context,
        ids: _OptionalIds = None,
        state: States = None,
        day: Days = None,
        workflow: Workflows = None,
        owner: Owners = None,
        connection: Connections = None,
        item: Items = None,
        yes: Yes = False,
        dry_run: DryRun = False,
        message: Message = None,
        json: Json = False,
    ) -> None:
        selectors = SelectorOptions(state, day, workflow, owner, connection)
        _check_targets(ids, item, selectors)
        workspace = open_workspace(context)
        operation = Operation(verb, _keys(workspace, ids or [], item))
        operate(workspace, operation, ConfirmationFlags(yes, dry_run, message, json), selectors)

    command.__name__ = verb.value
    command.__doc__ = help
    return command


kill = _instance_command(
    OperationType.KILL,
    "Kill instances, with all their processes. It returns once they are dead.\n\n"
    "dawnline kill fetch_clicks --yes\ndawnline kill export --item eu\n"
    "dawnline kill --state running --workflow sales",
)
mark_success = _instance_command(
    OperationType.MARK_SUCCESS,
    "Count instances as succeeded, so that their children go on.\n\n"
    'dawnline mark-success fetch_fx_rates -m "loaded by hand"',
)
freeze = _instance_command(
    OperationType.FREEZE,
    "Stop instances from starting. Their descendants wait too.\n\ndawnline freeze publish_report@2026-03-01",
)
unfreeze = _instance_command(
    OperationType.UNFREEZE, "Let frozen instances start again.\n\ndawnline unfreeze publish_report@2026-03-01"
)


def unlink(
    context: typer.Context,
    id: Id,
    parent: Annotated[str, typer.Argument(metavar="PARENT", autocompletion=completion.instances)],
    yes: Yes = False,
    dry_run: DryRun = False,
    message: Message = None,
    json: Json = False,
) -> None:
    """Make one instance stop waiting for one parent.

    dawnline unlink daily_report fetch_clicks -m "publish without clicks today"
    """
    workspace = open_workspace(context)
    key = workspace.instances.find(id).key
    operation = Operation(
        OperationType.UNLINK, (key,), parent=workspace.instances.find_parent(key, parent).key
    )
    operate(workspace, operation, ConfirmationFlags(yes, dry_run, message, json))


def _check_targets(ids: list[str] | None, items: list[str] | None, selectors: SelectorOptions) -> None:
    if ids and selectors:
        hint = "; an id names its day like this: NODE@2026-03-01" if selectors.days else ""
        raise UsageError(f"give ids or selectors ({_SELECTORS}), not both{hint}")
    if not ids and not selectors:
        raise UsageError(f"give the ID of an instance, or select instances with {_SELECTORS}")
    if items and selectors:
        raise UsageError("--item needs the id of a loop, and does not work with selectors")


def _keys(workspace: "Workspace", ids: list[str], items: list[str] | None = None) -> tuple[int, ...]:
    """Return the keys of the instances. With `items`, return the keys of those items in each of them."""
    views = [workspace.instances.find(text) for text in ids]
    if items:
        views = [item for loop in views for item in workspace.instances.find_items(loop, items)]
    return tuple(dict.fromkeys(view.key for view in views))


def operate(
    workspace: "Workspace",
    operation: Operation,
    flags: ConfirmationFlags,
    selectors: SelectorOptions | None = None,
) -> None:
    """Preview the operation, ask for confirmation, apply it, and print the result."""
    if selectors:
        preview = workspace.operations.preview_matches(operation, selectors.parse(workspace.overview().today))
    else:
        preview = workspace.operations.preview(operation)
    if flags.wants_preview:
        print_preview(preview, flags.stream)
    if preview.hint:
        note(preview.hint)
    unchanged = [{"id": step.instance.id, "text": step.text} for step in preview.steps if not step.changes]
    document: dict[str, object] = {"affected": [view.id for view in preview.affected], "unchanged": unchanged}
    if loops := [step for step in preview.steps if step.items]:
        document["items"] = {step.instance.id: step.items for step in loops}
    if operation.full_refresh:
        document["full_refresh"] = [view.id for view in preview.full_refreshes]
    if operation.verb is OperationType.RERUN:
        use_live_values = flags.confirm_with_params(
            document, preview.changed_values, fresh_params=operation.fresh_params
        )
        if use_live_values:
            preview = preview.with_fresh_params()
    else:
        flags.confirm(document)
    keys = workspace.operations.apply(preview, flags.message, was_shown=not flags.yes).affected
    workspace.operations.await_kills(keys)
    views = workspace.instances.get(keys)
    if selectors:
        applied = set(keys)
        missed = [
            step.instance.id
            for step in preview.steps
            if step.named and step.changes and step.instance.key not in applied
        ]
        unchanged += [{"id": each, "text": "changed after it was matched"} for each in missed]
        if missed:
            note(f"Left out, as they changed after they matched: {literal_text(first_names(missed))}.")
    if alive := [view.id for view in views if view.state is State.KILLING]:
        raise RefusedError(_why_still_alive(workspace, alive))
    if flags.json:
        print_json({**document, "affected": [view.id for view in views], "applied": True})
    else:
        frozen = sum(view.frozen for view in views)
        say(
            f"Applied to {count(len(views))}  ",
            *tally(Counter(view.shown_state for view in views)),
            f", {frozen} frozen" if frozen else "",
        )
    note_pauses(workspace, views)
    problem = workspace.overview().engine.problem
    ready = [view for view in views if view.state in PENDING and not view.frozen]
    if problem and ready:
        scheduled = [view for view in ready if view.run is None]  # `run` starts no triggered instance.
        other_way = f", or `dawnline run --day {scheduled[0].day}`" if scheduled else ""
        note(f"Nothing starts yet: {problem}. Use `dawnline serve`{other_way}.")


def _why_still_alive(workspace: "Workspace", ids: list[str]) -> str:
    """Explain why the kill of these instances is not complete."""
    for worker in workspace.overview().workers_view.workers:
        on_worker = [each for each in worker.running if each in ids or split_item_id(each)[0] in ids]
        if on_worker and not worker.is_live:
            return (
                f"{', '.join(on_worker)} may still be running: its worker {worker.name} is {worker.state},"
                " and will kill it when it comes back"
            )
    for each in ids:
        view = workspace.instances.find(each)
        if outage := workspace.instances.detail(view.key).outage:
            return (
                f"{each} may still be running, and will be killed when its host answers;"
                f" {outage.describe(view.zone, workspace.clock.now())}"
            )
    return f"{', '.join(ids)} was signalled, but a process of it is still alive"
