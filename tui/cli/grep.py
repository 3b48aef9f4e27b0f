"""Defines the `grep` command, which searches the logs of many instances."""

import sys
from collections.abc import Iterable
from datetime import date, timedelta
from json import dumps
from operator import attrgetter
from typing import TYPE_CHECKING, Annotated

import typer

from dawnline.core.common.names import fold
from dawnline.core.common.plain_text import literal_text
from dawnline.core.common.wording import count
from dawnline.tui.cli.options import Bizdate, Day, Json, NodeNames, chosen_day, open_workspace
from dawnline.tui.cli.output import say
from dawnline.tui.cli.paragraphs import wrapped_note

if TYPE_CHECKING:
    from dawnline.core.workspace.log_search import LogMatch

_MOST_DAYS = 3660


def grep(
    context: typer.Context,
    pattern: Annotated[str, typer.Argument(metavar="PATTERN")],
    day: Day = None,
    bizdate: Bizdate = None,
    days: Annotated[
        int, typer.Option(metavar="N", min=1, max=_MOST_DAYS, help="Search N days, ending with that day.")
    ] = 1,
    node: NodeNames = None,
    ignore_case: Annotated[
        bool, typer.Option("--ignore-case", "-i", help="Treat upper and lower case as the same.")
    ] = False,
    fixed: Annotated[bool, typer.Option("--fixed", "-F", help="PATTERN is plain text.")] = False,
    json: Json = False,
) -> None:
    """Search the logs of a day's attempts: today's, unless you name another.

    PATTERN is a regular expression, as in Python. Each match is printed as ID#ATTEMPT:LINE: TEXT.
    It exits 1 if no line matches, or 3 if no line matches but some logs could not be searched.

    dawnline grep deadlock
    dawnline grep -i 'time(d )?out' --day yesterday --node import_orders
    dawnline grep --fixed '[ERROR]' --days 7 --json
    """
    from dawnline.core.workspace.log_lines import LinePattern
    from dawnline.core.workspace.log_search import LogSearch

    line_pattern = LinePattern(pattern, is_plain=fixed, ignore_case=ignore_case)
    workspace = open_workspace(context, quiet=True)
    today = workspace.overview().today
    chosen = chosen_day(day, bizdate, today)
    last_day = chosen or today
    all_days = [last_day - timedelta(back) for back in reversed(range(days))]
    instances = workspace.instances.stored(chosen, node or ())  # With no day, this is each zone's today.
    if days > 1:
        earlier = (each for one_day in all_days for each in workspace.instances.stored(one_day, node or ()))
        instances = sorted({*earlier, *instances}, key=attrgetter("time_order"))
    search = LogSearch(workspace, instances, line_pattern)
    has_matches = _print_json(search.steps()) if json else _print_text(search.steps())
    purged_days = [each for each in all_days if workspace.instances.is_purged(each)]
    if node:  # Retention keeps either all of a node's instances on a day, or none of them.
        kept = {(fold(each.node), each.day) for each in instances}
        names = [fold(name.strip()) for name in node]
        purged_days = [each for each in purged_days if any((name, each) not in kept for name in names)]
    if not has_matches:
        hint = "" if chosen or days > 1 else " Use --day or --days to search other days."
        wrapped_note(f"No line matches in {count(search.searched_logs, 'log')} of {_period(all_days)}.{hint}")
    if purged_days:
        wrapped_note(
            f"Retention has deleted instances of {_period(purged_days)}, so their logs were not searched."
        )
    for remark in search.remarks():
        wrapped_note(remark)
    if not has_matches:
        raise typer.Exit(3 if purged_days or search.has_missed_logs else 1)


def _print_text(steps: Iterable[list["LogMatch"]]) -> bool:
    """Print the matches as they are found, and return whether there were any."""
    has_matches = False
    for matches in filter(None, steps):
        has_matches = True
        instance_id = literal_text(matches[0].instance.id)  # The matches of one step are from one log.
        for _, attempt, line in matches:
            place = f"#{attempt}:{line.number}: "
            say((instance_id, "magenta"), (place, "dim"), line.before, (line.matched, "bold red"), line.after)
        sys.stdout.flush()
    return has_matches


def _print_json(steps: Iterable[list["LogMatch"]]) -> bool:
    """Print one JSON list piece by piece, as it may be larger than memory. Return whether it has items."""
    has_matches = False
    for matches in filter(None, steps):
        instance_id = matches[0].instance.id
        documents = (
            dumps({"id": instance_id, "attempt": attempt, "line": line.number, "text": line.text})
            for _, attempt, line in matches
        )
        print(",\n" if has_matches else "[", ",\n".join(documents), sep="", end="", flush=True)
        has_matches = True
    print("]" if has_matches else "[]")
    return has_matches


def _period(days: list[date]) -> str:
    return str(days[0]) if len(days) == 1 else f"{days[0]} to {days[-1]}"
