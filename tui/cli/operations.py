"""Commands that operate on instances and nodes."""

from collections import Counter
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated

import typer

from dawnline.core.dispatch.requests import Operation, Verb
from dawnline.core.dispatch.states import PENDING, State
from dawnline.core.errors import RefusedError, UsageError
from dawnline.core.planning.ids import read_day
from dawnline.core.wording import count
from dawnline.tui.cli import completion
from dawnline.tui.cli.confirming import Consent
from dawnline.tui.cli.listings import badge, tally
from dawnline.tui.cli.options import (
    DryRun,
    FreshParams,
    Id,
    Ids,
    Json,
    Message,
    NodeName,
    Yes,
    open_workspace,
)
from dawnline.tui.cli.output import note, print_json, say, table

if TYPE_CHECKING:
    from dawnline.core.workspace.workspace import Workspace


def rerun(
    context: typer.Context,
    ids: Ids,
    downstream: Annotated[bool, typer.Option("--downstream", help="And all its descendants.")] = False,
    through: Annotated[
        str | None, typer.Option(metavar="D", help="Follow previous-cycle edges too, up to this day.")
    ] = None,
    leave_out: Annotated[
        list[str] | None,
        typer.Option(metavar="ID", help="A descendant not to rerun.", autocompletion=completion.instances),
    ] = None,
    fresh_params: FreshParams = False,
    yes: Yes = False,
    dry_run: DryRun = False,
    message: Message = None,
    json: Json = False,
) -> None:
    """Run finished instances again.

    dawnline rerun import_orders --yes -m "the export is complete now"
    dawnline rerun import_orders@2026-03-01 --downstream --dry-run
    """
    if (through or leave_out) and not downstream:
        raise UsageError(f"{'--through' if through else '--leave-out'} needs --downstream")
    workspace = open_workspace(context)
    operation = Operation(
        Verb.RERUN,
        _keys(workspace, ids),
        downstream=downstream,
        through=read_day(through, workspace.overview().today) if through else None,
        leave_out=frozenset(_keys(workspace, leave_out or [])),
        fresh_params=fresh_params,
    )
    _operate(workspace, operation, Consent(yes, dry_run, message, json))


def _on_instances(verb: Verb, help: str) -> Callable[..., None]:
    def command(
        context: typer.Context,
        ids: Ids,
        yes: Yes = False,
        dry_run: DryRun = False,
        message: Message = None,
        json: Json = False,
    ) -> None:
        workspace = open_workspace(context)
        _operate(workspace, Operation(verb, _keys(workspace, ids)), Consent(yes, dry_run, message, json))

    command.__name__, command.__doc__ = verb.value, help
    return command


def _on_node(verb: Verb, help: str) -> Callable[..., None]:
    def command(
        context: typer.Context,
        node: NodeName,
        yes: Yes = False,
        dry_run: DryRun = False,
        message: Message = None,
        json: Json = False,
    ) -> None:
        workspace = open_workspace(context)
        _operate(
            workspace, Operation(verb, node=workspace.nodes.find(node)), Consent(yes, dry_run, message, json)
        )

    command.__name__, command.__doc__ = verb.value, help
    return command


kill = _on_instances(
    Verb.KILL,
    "Kill instances, with all their processes. It returns once they are dead.\n\n"
    "dawnline kill fetch_clicks --yes",
)
mark_success = _on_instances(
    Verb.MARK_SUCCESS,
    "Count instances as succeeded, which releases their children.\n\n"
    'dawnline mark-success fetch_fx_rates -m "loaded by hand"',
)
freeze = _on_instances(
    Verb.FREEZE, "Hold instances, and so their descendants.\n\ndawnline freeze publish_report@2026-03-01"
)
unfreeze = _on_instances(
    Verb.UNFREEZE, "Release frozen instances.\n\ndawnline unfreeze publish_report@2026-03-01"
)
pause = _on_node(
    Verb.PAUSE,
    "Freeze a node's unstarted and future instances, until it is resumed.\n\ndawnline pause poll_stock",
)
resume = _on_node(Verb.RESUME, "Release what pausing a node froze.\n\ndawnline resume poll_stock")


def unlink(
    context: typer.Context,
    id: Id,
    parent: Annotated[str, typer.Argument(metavar="PARENT", autocompletion=completion.instances)],
    yes: Yes = False,
    dry_run: DryRun = False,
    message: Message = None,
    json: Json = False,
) -> None:
    """Drop one parent from one instance.

    dawnline unlink daily_report fetch_clicks -m "publish without clicks today"
    """
    workspace = open_workspace(context)
    key = workspace.instances.find(id).key
    operation = Operation(Verb.UNLINK, (key,), parent=workspace.instances.find_parent(key, parent).key)
    _operate(workspace, operation, Consent(yes, dry_run, message, json))


def _keys(workspace: "Workspace", ids: list[str]) -> tuple[int, ...]:
    return tuple(dict.fromkeys(workspace.instances.find(text).key for text in ids))


def _operate(workspace: "Workspace", operation: Operation, consent: Consent) -> None:
    preview = workspace.operations.preview(operation)
    if consent.wants_preview:
        say((f"{operation.verb.capitalize()} {preview.subject}", "bold"), stream=consent.stream)
        rows = (
            [badge(s.instance.shown_state), s.instance.id, (s.text, "" if s.changes else "dim")]
            for s in preview.steps
        )
        table(rows, indent=2, stream=consent.stream)
    unchanged = [{"id": step.instance.id, "text": step.text} for step in preview.steps if not step.changes]
    document: dict[str, object] = {"affected": [view.id for view in preview.affected], "unchanged": unchanged}
    if operation.verb is not Verb.RERUN:
        consent.obtain(document)
    elif consent.obtain_for_values(document, preview.changed_values, fresh_params=operation.fresh_params):
        preview = preview.with_fresh_params()
    keys = workspace.operations.apply(preview, consent.message, was_shown=not consent.yes).affected
    workspace.operations.await_kills(keys)
    views = workspace.instances.get(keys)
    if alive := [view.id for view in views if view.state is State.KILLING]:
        for worker in workspace.overview().crew.workers:
            if not worker.is_live and (unheard := [each for each in alive if each in worker.running]):
                raise RefusedError(
                    f"{', '.join(unheard)} may still be running: its worker {worker.name} is {worker.state},"
                    " and will kill it when it comes back"
                )
        raise RefusedError(f"{', '.join(alive)} was signalled, but a process of it is still alive")
    if consent.json:
        print_json({**document, "affected": [view.id for view in views], "applied": True})
    else:
        frozen = sum(view.frozen for view in views)
        say(
            f"Applied to {count(len(views))}  ",
            *tally(Counter(view.shown_state for view in views)),
            f", {frozen} frozen" * bool(frozen),
        )
    problem = workspace.overview().engine.problem
    ready = [view for view in views if view.state in PENDING and not view.frozen]
    if problem and ready:
        note(f"Nothing starts yet: {problem}. Use `dawnline serve`, or `dawnline run --day {ready[0].day}`.")
