"""Defines the command that prints a log."""

import codecs
import sys
from collections.abc import Iterable, Iterator
from json import dumps
from typing import Annotated

import typer

from dawnline.core.common.plain_text import terminal_safe
from dawnline.tui.cli.options import Id, Item, Json, find_named, open_workspace
from dawnline.tui.cli.output import in_colour, note


def logs(
    context: typer.Context,
    id: Id,
    item: Item = None,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Go on until the instance ends.")] = False,
    attempt: Annotated[int | None, typer.Option(metavar="N", min=1, help="By default, the last.")] = None,
    tail: Annotated[
        int | None, typer.Option("--tail", "-n", metavar="N", min=0, help="Its last N lines.")
    ] = None,
    raw: Annotated[bool, typer.Option("--raw", help="The bytes as written, control codes too.")] = False,
    json: Json = False,
) -> None:
    """Print an instance's log. Control codes are made harmless.

    A loop prints the logs of all its items, each below a heading.

    dawnline logs import_orders -f
    dawnline logs import_orders@2026-03-01 --attempt 1 -n 20
    dawnline logs export --item eu
    """
    from dawnline.core.workspace.log_stream import open_log_stream

    workspace = open_workspace(context, quiet=True)
    view = find_named(workspace, id, item)
    stream = open_log_stream(workspace, view, attempt, follow=follow)
    chunks = stream.chunks(tail, note)
    if json:
        # The document is printed piece by piece, because the log may be larger than memory.
        print(f'{{"id": {dumps(view.id)}, "text": "', end="")
        for text in _decoded(chunks):
            print(dumps(text)[1:-1], end="")  # without the quotes around the piece
        print(f'", "attempt": {dumps(stream.number)}}}')
    elif raw:
        for chunk in chunks:
            sys.stdout.buffer.write(chunk)
            sys.stdout.buffer.flush()
    else:
        for text in _decoded(chunks):
            print(terminal_safe(text, colour=in_colour(sys.stdout)), end="", flush=True)


def _decoded(chunks: Iterable[bytes]) -> Iterator[str]:
    return codecs.iterdecode(chunks, "utf-8", "backslashreplace")
