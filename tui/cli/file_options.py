"""Defines the options of the commands that try one node from the files, where no parent has run."""

from typing import Annotated

import typer

GivenItem = Annotated[
    str | None,
    typer.Option("--item", metavar="VALUE", help="The $item of a loop. By default, the first listed value."),
]
GivenResults = Annotated[
    list[str] | None,
    typer.Option("--result", metavar="NODE:NAME=VALUE", help="A result that the node reads. Repeatable."),
]
