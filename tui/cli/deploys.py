"""Defines `deploy`, `rollback` and `versions`, which change and list the versions that the engine uses."""

import sys
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

from dawnline.core.common.errors import UsageError
from dawnline.core.common.wording import count
from dawnline.tui.cli import json_output
from dawnline.tui.cli.confirmation import ConfirmationFlags
from dawnline.tui.cli.environment import environment_fields, remember_environment
from dawnline.tui.cli.options import DryRun, Json, Message, Yes, open_workspace, root_of
from dawnline.tui.cli.output import clock_time, note, print_json, say, table
from dawnline.tui.cli.reviews import review_document
from dawnline.tui.formatting.deploy_lines import deploy_preview_lines
from dawnline.tui.formatting.review_report import ReviewReport

if TYPE_CHECKING:
    from dawnline.core.workspace.deploys import DeployPreview
    from dawnline.core.workspace.workspace import Workspace


def deploy(
    context: typer.Context,
    yes: Yes = False,
    dry_run: DryRun = False,
    message: Message = None,
    force: Annotated[
        bool, typer.Option("--force", help="Deploy uncommitted edits to a protected environment.")
    ] = False,
    json: Json = False,
) -> None:
    """Make the files the live definitions, as a new version. A running engine uses it at once.

    dawnline deploy --dry-run
    dawnline deploy --yes -m "add the refunds report"
    """
    from dawnline.core.workspace.deploys import preview_first_deploy
    from dawnline.core.workspace.workspace import Workspace

    root = root_of(context)
    flags = ConfirmationFlags(yes, dry_run, message, json)

    def open_without_deploying() -> Workspace:
        return context.with_resource(Workspace.open(root, deploy_if_new=False))

    workspace = open_without_deploying() if Workspace.exists(root) else None
    preview = workspace.deploys.preview() if workspace else preview_first_deploy(root)
    settings = preview.deploy.project.settings
    remember_environment(context, settings.environment, is_protected=settings.protected)
    if not dry_run:
        preview.check_protection(force=force)
    if workspace and sys.stdin.isatty() and not json:
        has_changes = preview.changes or workspace.files_differ()
        if not has_changes:  # there is nothing to confirm
            flags = replace(flags, yes=True)
    _confirm(preview, flags)
    _apply(workspace or open_without_deploying(), preview, flags, force=force)


def rollback(
    context: typer.Context,
    version: Annotated[int, typer.Argument(metavar="V")],
    yes: Yes = False,
    dry_run: DryRun = False,
    message: Message = None,
    json: Json = False,
) -> None:
    """Make an earlier version live again, as a new version. Your files are not changed.

    dawnline rollback 3 -m "the new query is too slow"
    """
    workspace = open_workspace(context, quiet=True)
    flags = ConfirmationFlags(yes, dry_run, message, json)
    preview = workspace.deploys.preview_rollback(version)
    _confirm(preview, flags)
    _apply(workspace, preview, flags)
    if workspace.files_differ():
        note("Your files were not changed, so the next `dawnline deploy` would undo this.")


def versions(
    context: typer.Context,
    diff: Annotated[
        tuple[int, int] | None,
        typer.Option("--diff", metavar="A B", help="Show what changes from version A to version B."),
    ] = None,
    json: Json = False,
) -> None:
    """List what has been deployed, oldest first.

    dawnline versions
    dawnline versions --diff 3 4
    """
    if diff:
        _compare_versions(context, *diff, json=json)
        return
    workspace = open_workspace(context)
    zone = workspace.overview().zone
    history = workspace.deploys.versions()
    if json:
        print_json(
            [
                {
                    "version": version.number,
                    "live": version is history[-1],
                    "created": json_output.iso(version.created, zone),
                    "author": version.author,
                    "message": version.message,
                    "git_commit": version.git_commit,
                    "modified": version.git_modified,
                    "nodes": version.node_count,
                }
                for version in history
            ]
        )
        return
    rows = (
        [
            f"{version.number} live" if version is history[-1] else str(version.number),
            clock_time(version.created, zone),
            version.author,
            str(version.node_count),
            _commit_label(version.git_commit, version.git_modified),
            version.message or "",
        ]
        for version in history
    )
    table(rows, ("version", "deployed", "by", "nodes", "commit", "message"))


def _compare_versions(context: typer.Context, old: int, new: int, *, json: bool) -> None:
    from dawnline.core.workspace.workspace import Workspace

    if not Workspace.exists(root_of(context)):
        raise UsageError("nothing has been deployed yet, so there are no versions to compare")
    review = open_workspace(context, quiet=True).deploys.compare_versions(old, new)
    if json:
        print_json(review_document(review))
        return
    for line in ReviewReport(f"version {old}", f"version {new}", review).text_lines():
        say(line)


def _commit_label(commit: str | None, is_modified: bool | None) -> str:
    if commit is None:
        return ""
    return f"{commit[:10]} (modified)" if is_modified else commit[:10]


def _confirm(preview: "DeployPreview", flags: ConfirmationFlags) -> None:
    if flags.wants_preview:
        title = f"{'Roll back' if preview.deploy.rollback_to else 'Deploy'} {preview.subject}"
        say((title, "bold"), stream=flags.stream)
        for line in deploy_preview_lines(preview):
            say("  " if line[0] else "", line, stream=flags.stream)
        if preview.warnings and preview.review.diffs:  # A long diff scrolls the warnings off the screen.
            reminder = f"\n  ! This preview begins with {count(len(preview.warnings), 'warning')}."
            say((reminder, "bold magenta"), stream=flags.stream)
    flags.confirm(_document(preview))


def _apply(
    workspace: "Workspace", preview: "DeployPreview", flags: ConfirmationFlags, *, force: bool = False
) -> None:
    answer = workspace.deploys.apply(preview, flags.message, force=force)
    if flags.json:
        print_json({**_document(preview), "applied": True, "version": workspace.overview().version})
    else:
        say(f"{answer.text.capitalize()}.")


def _document(preview: "DeployPreview") -> json_output.Document:
    review = preview.review
    return {
        "affected": list(dict.fromkeys([*review.changes.nodes, *review.renamed.values()])),
        **review_document(review),
        "today": preview.today,
        "warnings": preview.warnings,
        **environment_fields(),
    }
