"""Defines the base class for the keys that a connection has in dawnline.yaml."""

from collections.abc import Iterator
from typing import Annotated, ClassVar

from pydantic import Field

from dawnline.core.common.env_references import check_references
from dawnline.core.common.pause_times import parse_window
from dawnline.core.interfaces.keys.section import Section
from dawnline.core.interfaces.keys.values import Many, Word, parsed_by

Secret = Annotated[str, parsed_by(check_references)]


def _window(text: str) -> str:
    parse_window(text)
    return " ".join(text.split())


class ConnectionSection(Section):
    """Holds the keys of one type of connection. A deploy stores each value as text, under its key."""

    type: Word = Field(description="The kind of system. It decides which other keys there are.")
    maintenance: Many[Annotated[str, parsed_by(_window)]] = Field(
        [], description='Weekly windows in which nothing that uses it starts, like "sun 02:00-04:00".'
    )

    # A deploy must not store the value of a secret key, or the password in a URL key.
    # Give these keys no aliases, because a secret is read from the file again under its own key.
    secret_keys: ClassVar[tuple[str, ...]] = ()
    url_keys: ClassVar[tuple[str, ...]] = ()

    def warnings(self) -> Iterator[tuple[str, str]]:
        """Yield a key and a warning for each setting that is valid, but less safe than it looks."""
        yield from ()
