"""From a project's folder to its validated definitions."""

import os
from dataclasses import replace
from pathlib import Path

from dawnline.core.collector import collector_paused
from dawnline.core.errors import Mistake, ProjectError, UsageError
from dawnline.core.project.definitions import Calendar, Node, Project, Schedule
from dawnline.core.project.files import SETTINGS_FILE, WORKFLOWS_FOLDER, workflow_files
from dawnline.core.project.reading.baselines import BaselineReader
from dawnline.core.project.reading.channels import read_notify
from dawnline.core.project.reading.cycles import find_cycles
from dawnline.core.project.reading.day_size import check_edge_limit, within_instance_limit
from dawnline.core.project.reading.edges import Edges
from dawnline.core.project.reading.empty_ranges import warn_about_empty_ranges
from dawnline.core.project.reading.indirect_tables import add_indirect_tables
from dawnline.core.project.reading.node_tables import read_tables
from dawnline.core.project.reading.node_tasks import locks_of, read_task
from dawnline.core.project.reading.renames import check_renames
from dawnline.core.project.reading.script_warnings import warn_about_script
from dawnline.core.project.reading.settings_file import Scope, check_expression, read_settings
from dawnline.core.project.reading.value_sizes import check_value_sizes
from dawnline.core.project.reading.workflow_file import Draft, read_workflow
from dawnline.core.project.report import Place, Report
from dawnline.core.project.schedules import parse_schedule


@collector_paused()
def load_project(root: Path) -> Project:
    """Raises ProjectError with every mistake in the files."""
    root = Path(os.path.abspath(root))
    require_project(root)
    report = Report()
    scope = read_settings(root, report)
    edges = Edges(_drafts(root, report), report)
    unlinked = (_node(draft, scope, report) for draft in edges.drafts.values())
    nodes = {node.name: node for node in within_instance_limit(unlinked, edges.drafts, report)}
    for name, node in nodes.items():
        check_value_sizes(edges.drafts[name], node, scope.settings.variables, report)
    tables = {
        name: found
        for name, draft in edges.drafts.items()
        if (found := read_tables(draft, nodes[name].task, scope, report))
    }
    add_indirect_tables(tables, edges.drafts, report)
    nodes = edges.link(scope.settings, nodes, tables)
    check_edge_limit(nodes, edges.places, report)
    warn_about_empty_ranges(nodes, edges.places, report)
    check_renames(edges.drafts, report)
    for cycle in find_cycles(nodes):
        report.add(edges.places[cycle.child, cycle.parent], cycle.cause)
    reader = BaselineReader(nodes, scope.settings.channels, report)
    baselines = reader.read(scope.baselines) if scope.baselines else {}
    if report.mistakes:
        raise ProjectError(report.mistakes)
    warnings = tuple(dict.fromkeys(report.warnings))
    return Project(replace(scope.settings, baselines=baselines), nodes, warnings)


def require_project(root: Path) -> None:
    try:
        (root / SETTINGS_FILE).lstat()
    except (FileNotFoundError, NotADirectoryError):
        cause = f"not found in {root}; create a project with `dawnline init`, or name its folder with -C"
        if os.path.exists(root / "dawnline.yml"):
            cause = f"not found in {root}; rename dawnline.yml to {SETTINGS_FILE}"
        raise ProjectError([Mistake(SETTINGS_FILE, 0, cause)]) from None
    except OSError as error:
        raise ProjectError([Mistake(SETTINGS_FILE, 0, f"cannot read {root}: {error.strerror}")]) from None


def _drafts(root: Path, report: Report) -> list[Draft]:
    try:
        files = workflow_files(root)
    except OSError as error:
        folder = os.path.relpath(error.filename or root / WORKFLOWS_FOLDER, root)
        report.add(Place(folder), f"cannot list this folder: {error.strerror}")
        return []
    return [draft for file in files for draft in read_workflow(root, file, report)]


def _node(draft: Draft, scope: Scope, report: Report) -> Node:
    section, written = draft.section, draft.written
    if section.valid_from and section.valid_until and section.valid_from > section.valid_until:
        report.add(
            written.place("valid_until"), "valid_until is before valid_from, so the node can never run"
        )
    _check_expressions(draft, scope, report)
    task = read_task(draft, scope, report)
    warn_about_script(draft, task, scope, report)
    return Node(
        name=draft.name,
        workflow=draft.workflow,
        schedule=_schedule(draft, report),
        task=task,
        timezone=section.timezone or scope.settings.timezone,
        calendar=_calendar(draft, scope, report),
        valid_from=section.valid_from,
        valid_until=section.valid_until,
        catchup=section.catchup,
        paused=section.paused,
        params=section.params,
        env=section.env,
        rerun=section.rerun,
        retries=section.retries,
        retry_delay=section.retry_delay,
        timeout=section.timeout,
        pool=report.look_up(written.place("pool"), "pool", section.pool, scope.settings.pools)
        or section.pool,
        priority=section.priority,
        max_parallel=section.max_parallel,
        locks=locks_of(draft, task, scope, report),
        expected=section.expected,
        owner=section.owner,
        description=section.description,
        notify=read_notify(section.notify, written, scope.settings.channels, report),
        max_log=section.max_log or scope.settings.max_log,
        renamed_from=section.renamed_from,
        place=str(draft.place),
    )


def _schedule(draft: Draft, report: Report) -> Schedule:
    try:
        return parse_schedule(draft.section.schedule, draft.name)
    except UsageError as error:
        report.add(draft.written.place("schedule"), str(error))
        return parse_schedule("daily", draft.name)


def _calendar(draft: Draft, scope: Scope, report: Report) -> Calendar | None:
    word = draft.section.calendar
    name = word and report.look_up(draft.written.place("calendar"), "calendar", word, scope.calendars)
    return scope.calendars[name] if name else None


def _check_expressions(draft: Draft, scope: Scope, report: Report) -> None:
    known = dict(scope.lengths)
    for name, text in draft.section.params.items():
        known[name] = check_expression(draft.written, ("params", name), text, known, report)
    for name, text in draft.section.env.items():
        check_expression(draft.written, ("env", name), text, known, report)
