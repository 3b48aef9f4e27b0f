"""What every connection type declares."""

from collections.abc import Iterator
from typing import Annotated, ClassVar

from dawnline.core.project.keys.section import Section
from dawnline.core.project.keys.values import Word, parsed_by
from dawnline.core.project.references import check_references

Secret = Annotated[str, parsed_by(check_references)]


class ConnectionSection(Section):
    """Its values reach the type's module as text, under their keys; a flag as "True" or "False"."""

    type: Word

    # Keys whose literal values a deploy must not store: all of the value, or a database URL's password.
    secret_keys: ClassVar[tuple[str, ...]] = ()
    url_keys: ClassVar[tuple[str, ...]] = ()
    checks: ClassVar[tuple[str, ...]] = ()  # what a check may name on it: path, table, topic, sql
    runs_sql: ClassVar[bool] = False
    is_object_store: ClassVar[bool] = False  # its paths carry no scheme or bucket

    def warnings(self) -> Iterator[tuple[str, str]]:
        """Yield a key and a warning for each setting that is valid, but less safe than it looks."""
        yield from ()
