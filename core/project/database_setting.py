"""`database:` in dawnline.yaml. It says where the deploys are, so it cannot wait for one."""

from pathlib import Path
from typing import NamedTuple

from dawnline.core.errors import ProjectError
from dawnline.core.project.files import SETTINGS_FILE
from dawnline.core.project.report import Report, read_text


class DatabaseSetting(NamedTuple):
    url: str  # with references in place of its secrets
    project: str | None


def read_database_setting(root: Path) -> DatabaseSetting | None:
    """Raises ProjectError if the file may have one, but cannot be read."""
    report = Report()
    if "database" not in (read_text(root, SETTINGS_FILE, report) or "") and not report.mistakes:
        return None  # without the cost of importing a parser
    from dawnline.core.project.secrets import conceal_in_url
    from dawnline.core.project.yaml_tree import Blank, read_yaml

    written = read_yaml(root, SETTINGS_FILE, report)
    if written is None:
        raise ProjectError(report.mistakes)
    url, project = written.get("database", Blank()), written.get("project")
    if isinstance(url, Blank):
        return None
    if not isinstance(url, str):
        report.add(written.place("database"), "database: expected a PostgreSQL URL")
        raise ProjectError(report.mistakes)
    return DatabaseSetting(
        conceal_in_url(url.strip(), ("database",)), project.strip() if isinstance(project, str) else None
    )
