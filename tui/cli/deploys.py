"""Commands that change which definitions are live."""

import sys
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Annotated

import typer

from dawnline.tui.cli import documents
from dawnline.tui.cli.confirming import Consent
from dawnline.tui.cli.options import DryRun, Json, Message, Yes, open_workspace, root_of
from dawnline.tui.cli.output import clock_time, note, print_json, say, table
from dawnline.tui.deploy_lines import lines_of

if TYPE_CHECKING:
    from dawnline.core.workspace.deploys import DeployPreview
    from dawnline.core.workspace.workspace import Workspace


def deploy(
    context: typer.Context,
    yes: Yes = False,
    dry_run: DryRun = False,
    message: Message = None,
    json: Json = False,
) -> None:
    """Make the files the live definitions, as a new version. A running engine uses it at once.

    dawnline deploy --dry-run
    dawnline deploy --yes -m "add the refunds report"
    """
    from dawnline.core.workspace.deploys import preview_first
    from dawnline.core.workspace.workspace import Workspace

    root, consent = root_of(context), Consent(yes, dry_run, message, json)

    def opened() -> Workspace:
        return context.with_resource(Workspace.open(root, deploy_if_new=False))

    workspace = opened() if Workspace.exists(root) else None
    preview = workspace.deploys.preview() if workspace else preview_first(root)
    if workspace and sys.stdin.isatty() and not (json or preview.changes or workspace.files_differ()):
        consent = replace(consent, yes=True)  # there is nothing to agree to
    _confirm(preview, consent)
    _apply(workspace or opened(), preview, consent)


def rollback(
    context: typer.Context,
    version: Annotated[int, typer.Argument(metavar="V")],
    yes: Yes = False,
    dry_run: DryRun = False,
    message: Message = None,
    json: Json = False,
) -> None:
    """Make an earlier version live again, as a new version. The files stay as they are.

    dawnline rollback 3 -m "the new query is too slow"
    """
    workspace, consent = open_workspace(context, quiet=True), Consent(yes, dry_run, message, json)
    preview = workspace.deploys.preview_rollback(version)
    _confirm(preview, consent)
    _apply(workspace, preview, consent)
    if workspace.files_differ():
        note("Your files were not changed, so the next `dawnline deploy` would undo this.")


def versions(context: typer.Context, json: Json = False) -> None:
    """List what has been deployed, oldest first.

    dawnline versions
    """
    workspace = open_workspace(context)
    zone, found = workspace.overview().zone, workspace.deploys.versions()
    if json:
        print_json(
            [
                {
                    "version": each.number,
                    "live": each is found[-1],
                    "created": documents.iso(each.created, zone),
                    "author": each.author,
                    "message": each.message,
                    "git_commit": each.git_commit,
                    "modified": each.git_modified,
                    "nodes": each.node_count,
                }
                for each in found
            ]
        )
        return
    rows = (
        [
            f"{each.number}{' live' * (each is found[-1])}",
            clock_time(each.created, zone),
            each.author,
            str(each.node_count),
            _commit_label(each.git_commit, each.git_modified),
            each.message or "",
        ]
        for each in found
    )
    table(rows, ("version", "deployed", "by", "nodes", "commit", "message"))


def _commit_label(commit: str | None, is_modified: bool | None) -> str:
    if commit is None:
        return ""
    return f"{commit[:10]} (modified)" if is_modified else commit[:10]


def _confirm(preview: "DeployPreview", consent: Consent) -> None:
    if consent.wants_preview:
        title = f"{'Roll back' if preview.deploy.rollback_to else 'Deploy'} {preview.subject}"
        say((title, "bold"), stream=consent.stream)
        for line in lines_of(preview):
            say("  ", line, stream=consent.stream)
    consent.obtain(_document(preview))


def _apply(workspace: "Workspace", preview: "DeployPreview", consent: Consent) -> None:
    answer = workspace.deploys.apply(preview, consent.message)
    if consent.json:
        print_json({**_document(preview), "applied": True, "version": workspace.overview().version})
    else:
        say(f"{answer.text.capitalize()}.")


def _document(preview: "DeployPreview") -> documents.Document:
    changes = preview.changes
    edges = {
        name: [edge._asdict() for edge in getattr(changes, name)] for name in ("edges_added", "edges_removed")
    }
    return {
        "affected": list(dict.fromkeys([*changes.nodes, *preview.renamed.values()])),
        **asdict(changes),
        **edges,
        "renamed": preview.renamed,
        "today": preview.today,
        "warnings": preview.warnings,
        "baselines": preview.baselines,
    }
