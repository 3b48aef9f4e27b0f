"""Names the environment in previews and in `status`."""

import typer

from dawnline.tui.cli.output import Cell

_fields: dict[str, object] = {}  # of the running command


def remember_environment(context: typer.Context, name: str | None, *, is_protected: bool) -> None:
    """Keep the environment that the running command acts on, for its preview."""
    if name:
        _fields.update(environment=name, protected=is_protected)
        context.call_on_close(_fields.clear)


def environment_fields() -> dict[str, object]:
    """Return the JSON fields of that environment. A project without environments has none."""
    return dict(_fields)


def environment_label(name: str, *, is_protected: bool) -> Cell:
    return (f"{name} (protected)", "bold red") if is_protected else (name, "bold")
