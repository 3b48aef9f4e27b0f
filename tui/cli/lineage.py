"""Defines the `lineage` command, which lists the tables in SQL files, with or without a project."""

from typing import Annotated

import typer

from dawnline.core.common.errors import Mistake, UsageError
from dawnline.tui.cli.options import Json, root_of
from dawnline.tui.cli.output import print_error, print_json, say, table

Files = Annotated[list[str], typer.Argument(metavar="FILE...")]
DialectName = Annotated[
    str | None,
    typer.Option(
        "--dialect",
        metavar="X",
        help="duckdb, sqlite, postgres, mysql, hive, spark, maxcompute; default: any.",
    ),
]
ProjectName = Annotated[
    str | None, typer.Option("--project", metavar="P", help="Qualify the names as this project would.")
]


def lineage(
    context: typer.Context,
    files: Files,
    dialect: DialectName = None,
    project: ProjectName = None,
    json: Json = False,
) -> None:
    """List the tables that SQL scripts read and write. It needs no project.

    dawnline lineage sql/daily_report.sql
    dawnline lineage sql/*.sql --dialect hive --project shop --json
    """
    from dawnline.core.sql.dialects import ANY, find_dialect
    from dawnline.core.sql.lineage.files import read_file

    if project is not None and not project.strip():
        raise UsageError("--project needs a name")
    chosen = ANY if dialect is None else find_dialect(dialect)
    root = root_of(context)
    results = [(file, read_file(root, file, chosen, project)) for file in files]
    listed: list[dict[str, object]] = []
    for file, result in results:
        if isinstance(result, Mistake):
            listed.append({"file": file, "inputs": [], "outputs": [], "error": str(result)})
            print_error(str(result), prefix=False)
            continue
        sides = {"inputs": list(result.inputs), "outputs": list(result.outputs)}
        listed.append({"file": file, **sides, "error": None})
        if not json:
            say((file, "bold"))
            table(([(side, "dim"), ", ".join(names) or "none"] for side, names in sides.items()), indent=2)
    if json:
        print_json(listed)
    if any(isinstance(result, Mistake) for _, result in results):
        raise typer.Exit(2)
