"""Reads only the `database:` key of dawnline.yaml.

All other settings come from the latest deploy. This one cannot, because deploys are stored in that database.
"""

from pathlib import Path
from typing import NamedTuple

from dawnline.core.common.errors import ProjectError
from dawnline.core.common.mistakes import Mistakes, read_text
from dawnline.core.config.files import SETTINGS_FILE


class DatabaseSetting(NamedTuple):
    """Holds the state database's URL and the project's name."""

    url: str  # Its secrets are replaced by references. See inline_secrets.py.
    project: str | None


def read_database_setting(root: Path, environment: str | None = None) -> DatabaseSetting | None:
    """Return the setting, if any. Raise ProjectError if the file may hold one but cannot be read."""
    report = Mistakes()
    text = read_text(root, SETTINGS_FILE, report) or ""
    if "database" not in text and not report.mistakes:
        return None  # Most projects end here, and so never import the YAML parser, which is slow.
    from dawnline.core.common.yaml_tree import YamlBlank, read_yaml
    from dawnline.core.config.environments import choose_environment, read_environments
    from dawnline.core.config.inline_secrets import conceal_in_url
    from dawnline.core.config.overlay import overlaid, path_in_file

    written = read_yaml(root, SETTINGS_FILE, report)
    if written is None:
        raise ProjectError(report.mistakes)
    entry_mistakes = Mistakes()
    environments = read_environments(written, entry_mistakes)
    if entry_mistakes.mistakes:
        raise ProjectError(entry_mistakes.mistakes)
    chosen = choose_environment(environments, environment)
    written = overlaid(written, chosen)
    url = written.get("database", YamlBlank())
    project = written.get("project")
    if isinstance(url, YamlBlank):
        return None
    if not isinstance(url, str):
        report.add(written.place("database"), "database: expected a PostgreSQL URL")
        raise ProjectError(report.mistakes)
    stored_url = conceal_in_url(url.strip(), path_in_file(chosen, ("database",)))
    return DatabaseSetting(stored_url, project.strip() if isinstance(project, str) else None)
