"""Defines the commands that read only the project's files, and do not use the state."""

import time
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

import typer

from dawnline.core.common.home_folder import expand_home
from dawnline.core.common.names import find_node
from dawnline.core.common.time_zones import day_of
from dawnline.core.common.wording import count
from dawnline.core.model.definitions import Node, Project
from dawnline.core.model.ids import business_date, instance_id
from dawnline.core.scheduling.graph import consumers
from dawnline.tui.cli import json_output
from dawnline.tui.cli.options import Bizdate, Day, Json, NodeNames, chosen_day, root_of
from dawnline.tui.cli.output import Cell, note, print_json, say, table, warn
from dawnline.tui.formatting.flow_text import flow_summary


def load(context: typer.Context, *, may_start_programs: bool = True) -> Project:
    """Read and validate the files in the project's folder."""
    from dawnline.core.config.loading import load_project

    return load_project(root_of(context), may_start_programs=may_start_programs)


def load_to_run(context: typer.Context, *, may_start_programs: bool = False) -> Project:
    """Read the files for a command that runs a task. If no environment is the default, one must be named."""
    from dawnline.core.config.loading import load_project_to_run

    return load_project_to_run(root_of(context), may_start_programs=may_start_programs)


def init(
    context: typer.Context,
    dbt: Annotated[
        Path | None, typer.Option("--dbt", metavar="FOLDER", help="Run the dbt project in this folder.")
    ] = None,
    json: Json = False,
) -> None:
    """Write a small new project, or the files for your dbt project. It overwrites nothing.

    dawnline init
    dawnline -C pipelines init
    dawnline init --dbt analytics
    """
    if dbt is not None:
        _init_for_dbt(root_of(context), expand_home(dbt), json=json)
        return
    from dawnline.core.workspace.samples import create_starter

    root = root_of(context)
    written = create_starter(root)
    if json:
        print_json({"files": written})
        return
    say(f"Created a project in {root.resolve()}")
    table(([file] for file in written), indent=2)
    say("\nNext, in that folder:")
    next_steps: list[list[Cell]] = [
        [("dawnline run --day yesterday", "cyan"), "runs one day"],
        [("dawnline", "cyan"), "opens the console, and schedules every day"],
    ]
    table(next_steps, indent=2)


def _init_for_dbt(root: Path, folder: Path, *, json: bool) -> None:
    from dawnline.core.importers.dbt_project import set_up_dbt

    setup = set_up_dbt(root, folder)
    if json:
        print_json({"files": setup.files, "executable": setup.executable, "warnings": setup.warnings})
        return
    done = "Created a project in" if setup.is_new_project else "Added a workflow to the project in"
    say(f"{done} {root.resolve()}")
    table(([file] for file in setup.files), indent=2)
    if setup.executable:
        say(f"It uses the dbt {'on the PATH' if setup.executable == 'dbt' else f'at {setup.executable}'}.")
    for warning in setup.warnings:
        warn(warning)
    say("\nNext, in that folder:")
    next_steps: list[list[Cell]] = [
        [("dawnline validate", "cyan"), "has dbt parse the project, and lists any mistakes"],
        [("dawnline deploy", "cyan"), "makes the models live"],
        [("dawnline run --day yesterday", "cyan"), "builds them once, in your profile's target"],
        [("dawnline", "cyan"), "opens the console, and schedules every day"],
    ]
    table(next_steps, indent=2)


def schema(context: typer.Context, json: Json = False) -> None:
    """Write the JSON Schemas with which editors complete and check the files.

    It replaces those in .schemas/, so run it again after an upgrade. It changes no other file.

    dawnline schema
    """
    from dawnline.core.workspace.schemas import missing_schema_lines, write_schemas

    root = root_of(context)
    written = write_schemas(root)
    line_by_file = missing_schema_lines(root)  # the first line that each file needs, to name its schema
    if json:
        print_json({"files": written, "missing_lines": line_by_file})
        return
    say(f"Wrote {' and '.join(written)}")
    for line in dict.fromkeys(line_by_file.values()):
        files = [file for file in line_by_file if line_by_file[file] == line]
        more = f" and {len(files) - 3:,} more" if len(files) > 3 else ""
        say(f"\nFor an editor to find it, begin {', '.join(files[:3])}{more} with:")
        say((line, "cyan"))


def validate(
    context: typer.Context,
    strict: Annotated[
        bool,
        typer.Option("--strict", help="Also fail on a warning, or on a table that external_tables lacks."),
    ] = False,
    json: Json = False,
) -> None:
    """Check the files, and list every mistake and warning with its file and line.

    It checks every environment.

    dawnline validate
    dawnline validate --strict
    """
    from dawnline.core.config.environments import environments_in
    from dawnline.core.config.loading import load_every_environment
    from dawnline.core.config.strict import check_strictly

    project = load_every_environment(root_of(context))
    environments = list(environments_in(root_of(context)))
    if strict:
        check_strictly(project)
    workflows = len({node.workflow for node in project.nodes.values()})
    if json:
        print_json(
            {
                "project": project.settings.project,
                "nodes": len(project.nodes),
                **({"environments": environments} if environments else {}),
                "mistakes": [],
                "warnings": list(project.warnings),
            }
        )
        return
    for warning in project.warnings:
        warn(warning)
    summary = f"{count(len(project.nodes), 'node')} in {count(workflows, 'workflow')}"
    if environments:
        summary += f", for {', '.join(environments)}"
    if project.warnings:
        summary += f", with {count(len(project.warnings), 'warning')}"
    say(("✓ ", "green"), f"{project.settings.project} is valid: {summary}")


def nodes(context: typer.Context, json: Json = False) -> None:
    """List the nodes in the files, with their schedules, parents and tables.

    dawnline nodes
    dawnline nodes --json
    """
    project = load(context)
    definitions = project.nodes.values()
    readers = consumers(project)
    if json:
        print_json([json_output.node(node, readers) for node in definitions])
        return
    rows = (_node_row(node, readers) for node in definitions)
    table(
        rows,
        ("node", "workflow", "kind", "schedule", "cron", "parents", "flow", "inputs", "external", "outputs"),
    )


def _node_row(node: Node, readers: Mapping[str, list[str]]) -> list[Cell]:
    parents = [edge.node for edge in node.after] + [f"previous {name}" for name in node.previous]
    outputs = [f"{name} (for {' '.join(readers[name])})" if readers[name] else name for name in node.outputs]
    return [
        node.name,
        node.workflow,
        node.kind,
        node.schedule.text,
        node.schedule.cron or "",
        ", ".join(parents),
        flow_summary(node),
        ", ".join(node.inputs),
        ", ".join(node.external),
        ", ".join(outputs),
    ]


def plan(
    context: typer.Context,
    day: Day = None,
    bizdate: Bizdate = None,
    node: NodeNames = None,
    json: Json = False,
) -> None:
    """Show a day's instances, with their parameters and parents, from the files.

    dawnline plan --day 2026-03-01
    dawnline plan --day tomorrow --node daily_report --json
    """
    from dawnline.core.common.env_references import for_display
    from dawnline.core.scheduling.parameters import parameter_values
    from dawnline.core.scheduling.planner import Planner

    project = load(context)
    today = day_of(time.time(), project.settings.timezone)
    chosen = chosen_day(day, bizdate, today) or today
    selected = [find_node(project.nodes, name) for name in node] if node else None
    documents = []
    rows = []
    for planned in Planner(project).plan(chosen, selected):
        definition = project.nodes[planned.node]
        params = {}
        if definition.params:
            values = parameter_values(definition, project.settings.variables, planned.scheduled)
            params = {name: for_display(values[name]) for name in definition.params}
        parents = [instance_id(name, at, project.nodes[name].timezone) for name, at, _ in planned.parents]
        planned_id = instance_id(definition.name, planned.scheduled, definition.timezone)
        documents.append(
            {
                "id": planned_id,
                "node": definition.name,
                "scheduled": json_output.iso(planned.scheduled, definition.timezone),
                "bizdate": business_date(planned.day).isoformat(),
                "dry_run": planned.left_out,
                "params": params,
                "parents": parents,
                **json_output.flow_keys(definition),
            }
        )
        shown_parents = parents
        if len(parents) > 3 and not node:  # with --node, every parent is listed
            shown_parents = [*parents[:2], f"{len(parents) - 2} more"]
        params_text = " ".join(f"{name}={value}" for name, value in params.items())
        remark = "skipped" if planned.left_out else flow_summary(definition)
        rows.append([planned_id, remark, ", ".join(shown_parents), params_text])
    if json:
        print_json(documents)
    elif rows:
        table(rows, ("instance", "note", "waits for", "params"))
    else:
        note(f"No instances on {chosen}.")
