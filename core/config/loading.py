"""Reads a project's folder into validated definitions."""

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name

from dawnline.core.common.command_hints import named_environment
from dawnline.core.common.errors import Mistake, ProjectError, UsageError
from dawnline.core.common.garbage_collection import collector_paused
from dawnline.core.common.mistakes import Mistakes, Place
from dawnline.core.config.environments import choose_environment, environments_in, require_environment
from dawnline.core.config.files import SETTINGS_FILE, WORKFLOWS_FOLDER, ProjectFiles, workflow_files
from dawnline.core.config.reading.baselines import BaselineReader
from dawnline.core.config.reading.channels import read_notify
from dawnline.core.config.reading.cycles import find_cycles
from dawnline.core.config.reading.day_size import check_edge_limit, within_instance_limit
from dawnline.core.config.reading.edges import EdgeResolver
from dawnline.core.config.reading.empty_ranges import warn_about_empty_ranges
from dawnline.core.config.reading.external_tables import check_external_tables
from dawnline.core.config.reading.flow_keys import check_expressions, condition_of, warn_about_run_if
from dawnline.core.config.reading.generated import GeneratedParts
from dawnline.core.config.reading.indirect_tables import add_indirect_tables
from dawnline.core.config.reading.node_generator import NodeGenerator
from dawnline.core.config.reading.node_tasks import host_of, locks_of, read_task, tables_of, uses_of
from dawnline.core.config.reading.owners import warn_about_owners
from dawnline.core.config.reading.protected_connections import warn_about_protected_connections
from dawnline.core.config.reading.renames import check_renames
from dawnline.core.config.reading.result_references import check_result_references, result_references
from dawnline.core.config.reading.retry_keys import warn_about_retry_keys
from dawnline.core.config.reading.settings_file import ProjectContext, read_settings
from dawnline.core.config.reading.value_sizes import check_value_sizes
from dawnline.core.config.reading.workflow_file import NodeDraft, Workflow, read_workflow
from dawnline.core.config.schedules import parse_schedule
from dawnline.core.interfaces.task_kind import task_kind
from dawnline.core.model.definitions import Calendar, Node, Project, Schedule
from dawnline.core.sql.lineage.cache import LineageCache


@collector_paused()
def load_project(
    root: Path,
    environment: str | None = None,
    *,
    may_lack_environment: bool = False,
    find_script: Callable[[str], Path] | None = None,
    files: ProjectFiles | None = None,
    copy_of: Path | None = None,
    may_start_programs: bool = True,
) -> Project:
    """Return the project's definitions, or raise ProjectError with every mistake in its files.

    `find_script` returns the path at which to read a script that a node names, and `files` reads whole
    folders. If `root` is a temporary copy, `copy_of` is the real project, whose cache it shares.

    Without `may_start_programs`, generated nodes may be out of date or missing. Never deploy that result.

    Without `environment`, the definitions are for DAWNLINE_ENV or the default entry. If there is no default,
    they are for the first protected entry, or the first entry. With `may_lack_environment`, a name that the
    files do not have is ignored.
    """
    if environment is None:
        environment = named_environment()
    root = Path(os.path.abspath(root))
    require_project(root)
    report = Mistakes()
    context = read_settings(root, report, environment, may_lack_environment=may_lack_environment)
    context = replace(
        context, find_script=find_script, files=files, copy_of=copy_of, may_start_programs=may_start_programs
    )
    parts = GeneratedParts()
    resolver = EdgeResolver(_read_drafts(context, parts, report), report)
    drafts = resolver.drafts  # by name, without duplicates

    # Build each node alone, with no edges yet.
    unlinked = (_build_node(draft, context, report) for draft in drafts.values())
    nodes = {node.name: node for node in within_instance_limit(unlinked, drafts, report)}
    for name, node in nodes.items():
        check_value_sizes(drafts[name], node, context.settings.variables, report)

    # Add the edges. They come from `after`, from `previous`, and from the tables that the tasks use.
    tables = {}
    cache = LineageCache(copy_of or root)
    for name, node in nodes.items():
        if node.task and (found := tables_of(drafts[name], node.task, context, report, cache)):
            tables[name] = found
    cache.save()
    add_indirect_tables(tables, drafts, report)
    nodes = resolver.link(context.settings, nodes, tables)

    # Check the nodes together.
    check_edge_limit(nodes, resolver.places, report)
    warn_about_empty_ranges(nodes, resolver.places, report)
    check_renames(drafts, report)
    check_result_references(drafts, nodes, report)
    for name, node in nodes.items():
        warn_about_run_if(drafts[name], node, report)
    owners = (
        (each.section.owner, each.written.place("owner")) for each in drafts.values() if each.section.owner
    )
    if context.owner_places:
        warn_about_owners(context.owner_places, owners, report)
    for cycle in find_cycles(nodes):
        report.add(resolver.places[cycle.child, cycle.parent], cycle.cause)

    reader = BaselineReader(nodes, parts.groups, context.settings.channels, report)
    baselines = reader.read(context.baselines) if context.baselines else {}
    if report.mistakes:
        raise ProjectError(report.mistakes)
    unlisted = check_external_tables(context.settings.project, context.external_tables, nodes, tables, report)
    warn_about_protected_connections(context, drafts, nodes.values(), report)
    warnings = tuple(dict.fromkeys(report.warnings))
    channels = {name: channel for name, channel in context.settings.channels.items() if channel.url}
    folders = {path: copy.digest for path, copy in parts.folders.items()}
    settings = replace(context.settings, baselines=baselines, channels=channels, folders=folders)
    return Project(settings, nodes, warnings, unlisted, parts.folders)


def load_project_to_run(root: Path, *, may_start_programs: bool = False) -> Project:
    """Load the project for a command that runs a task or reaches an outside system, and so never guesses."""
    project = load_project(root, may_start_programs=may_start_programs)
    if project.settings.environment:
        require_environment(environments_in(root), named_environment())
    return project


def load_every_environment(root: Path) -> Project:
    """Do the same as `load_project`, but report the mistakes and warnings of every environment."""
    environments = environments_in(root)
    names = list(environments)
    if len(names) < 2:
        return load_project(root)
    choose_environment(environments, named_environment())  # This refuses a mistyped name.
    projects = {}
    names_by_mistake: dict[Mistake, list[str]] = {}
    for name in names:
        try:
            projects[name] = load_project(root, name)
        except ProjectError as error:
            for mistake in error.mistakes:
                names_by_mistake.setdefault(mistake, []).append(name)
    if names_by_mistake:
        raise ProjectError(
            [
                mistake if found_in == names else _marked(mistake, found_in)
                for mistake, found_in in names_by_mistake.items()
            ]
        )
    warnings = dict.fromkeys(warning for project in projects.values() for warning in project.warnings)
    unlisted = dict.fromkeys(table for project in projects.values() for table in project.unlisted_tables)
    shown = read_settings(root, Mistakes(), named_environment()).settings.environment
    return replace(projects[shown or names[0]], warnings=tuple(warnings), unlisted_tables=tuple(unlisted))


def _marked(mistake: Mistake, environments: list[str]) -> Mistake:
    return replace(mistake, cause=f"{mistake.cause} (in {', '.join(environments)})")


def require_project(root: Path) -> None:
    """Raise ProjectError unless the folder has a dawnline.yaml."""
    try:
        (root / SETTINGS_FILE).lstat()
    except (FileNotFoundError, NotADirectoryError):
        cause = f"not found in {root}; create a project with `dawnline init`, or name its folder with -C"
        if os.path.exists(root / "dawnline.yml"):
            cause = f"not found in {root}; rename dawnline.yml to {SETTINGS_FILE}"
        raise ProjectError([Mistake(SETTINGS_FILE, 0, cause)]) from None
    except OSError as error:
        raise ProjectError([Mistake(SETTINGS_FILE, 0, f"cannot read {root}: {error.strerror}")]) from None


def _read_drafts(context: ProjectContext, parts: GeneratedParts, report: Mistakes) -> list[NodeDraft]:
    root = context.root
    try:
        files = workflow_files(root)
    except OSError as error:
        folder = os.path.relpath(error.filename or root / WORKFLOWS_FOLDER, root)
        report.add(Place(folder), f"cannot list this folder: {error.strerror}")
        return []
    drafts: list[NodeDraft] = []
    for file in files:
        if workflow := read_workflow(root, file, report):
            for key in workflow.generator_keys:
                drafts += _generate(key, workflow, context, parts, report)
            drafts += workflow.drafts()
    return drafts


def _generate(
    key: str, workflow: Workflow, context: ProjectContext, parts: GeneratedParts, report: Mistakes
) -> list[NodeDraft]:
    drafts = None
    if (keys := getattr(workflow.header, key, None)) is not None:
        generator: type[NodeGenerator[object]] = resolve_name(task_kind(key).reader)
        drafts = generator(keys, workflow, context, parts, report).generate()
    if drafts is None:
        report.skip_nodes()
    return drafts or []


def _build_node(draft: NodeDraft, context: ProjectContext, report: Mistakes) -> Node:
    section = draft.section
    written = draft.written
    if section.valid_from and section.valid_until and section.valid_from > section.valid_until:
        report.add(
            written.place("valid_until"), "valid_until is before valid_from, so the node can never run"
        )
    check_expressions(draft, context, report)
    warn_about_retry_keys(draft, report)
    task = read_task(draft, context, report)
    uses = uses_of(draft, context, report)
    return Node(
        name=draft.name,
        workflow=draft.workflow,
        schedule=_schedule(draft, report),
        task=task,
        timezone=section.timezone or context.settings.timezone,
        calendar=_calendar(draft, context, report),
        valid_from=section.valid_from,
        valid_until=section.valid_until,
        catchup=section.catchup,
        paused=section.paused,
        params=section.params,
        env=section.env,
        rerun=section.rerun,
        retries=section.retries,
        retry_delay=section.retry_delay,
        retry_on=tuple(section.retry_on),
        retry_backoff=section.retry_backoff,
        max_retry_delay=section.max_retry_delay,
        strict_shell=_is_strict_shell(draft, context, report),
        timeout=section.timeout,
        pool=report.look_up(written.place("pool"), "pool", section.pool, context.settings.pools)
        or section.pool,
        priority=section.priority,
        max_parallel=section.max_parallel,
        locks=locks_of(draft, task, uses, context, report),
        uses=uses,
        runs_on=host_of(draft, context, report),
        expected=section.expected,
        owner=section.owner,
        description=section.description,
        notify=read_notify(section.notify, written, context.settings.channels, report),
        max_log=section.max_log or context.settings.max_log,
        renamed_from=section.renamed_from,
        when=condition_of(section),
        run_if=section.run_if,
        for_each=None if section.for_each is None else tuple(section.for_each),
        reads_results=any(result_references(draft)),
        webhook_token=section.webhook.token if section.webhook else None,
        place=str(draft.place),
    )


def _is_strict_shell(draft: NodeDraft, context: ProjectContext, report: Mistakes) -> bool:
    is_strict = draft.section.strict_shell
    if any(task_kind(name).obeys_strict_shell for name in draft.task_keys):
        return context.settings.strict_shell if is_strict is None else is_strict
    if is_strict and "strict_shell" in draft.own_keys:
        cause = f"strict_shell has no effect, because {draft.name!r} has no `shell`"
        report.warn(draft.written.place("strict_shell"), cause)
    return False


def _schedule(draft: NodeDraft, report: Mistakes) -> Schedule:
    """Return the node's schedule. After a mistake, return `daily`, so that the other checks can run."""
    try:
        # A schedule without a minute gets one from this name. Generated nodes all begin together.
        return parse_schedule(draft.section.schedule, draft.workflow if draft.generated else draft.name)
    except UsageError as error:
        report.add(draft.written.place("schedule"), str(error))
        return parse_schedule("daily", draft.name)


def _calendar(draft: NodeDraft, context: ProjectContext, report: Mistakes) -> Calendar | None:
    word = draft.section.calendar
    if not word:
        return None
    name = report.look_up(draft.written.place("calendar"), "calendar", word, context.calendars)
    return context.calendars[name] if name else None
