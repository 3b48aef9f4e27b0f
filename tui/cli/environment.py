"""Names the environment in previews and in `status`."""

from typer.main import get_current_context

from dawnline.tui.cli.output import Cell

_KEY = "dawnline.environment"


def remember_environment(name: str | None, *, is_protected: bool) -> None:
    """Keep the environment that the running command acts on, for its preview."""
    if name and (context := get_current_context(silent=True)):
        context.meta[_KEY] = {"environment": name, "protected": is_protected}


def environment_fields() -> dict[str, object]:
    """Return the JSON fields of that environment. A project without environments has none."""
    context = get_current_context(silent=True)
    return dict(context.meta.get(_KEY, {})) if context else {}


def environment_label(name: str, *, is_protected: bool) -> Cell:
    return (f"{name} (protected)", "bold red") if is_protected else (name, "bold")
