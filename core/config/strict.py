"""Applies the rules of `validate --strict` to a valid project."""

import re

from dawnline.core.common.errors import Mistake, ProjectError
from dawnline.core.config.files import SETTINGS_FILE
from dawnline.core.model.definitions import Project

_WARNING = re.compile(r"(.*?):(\d+): (.*)", re.DOTALL)  # FILE:LINE: TEXT


def check_strictly(project: Project) -> None:
    """Raise ProjectError if there is a warning, or a table that `external_tables` should list."""
    mistakes = [*map(_as_mistake, project.warnings), *project.unlisted_tables]
    if mistakes:
        raise ProjectError(mistakes)


def _as_mistake(warning: str) -> Mistake:
    found = _WARNING.fullmatch(warning)
    return Mistake(found[1], int(found[2]), found[3]) if found else Mistake(SETTINGS_FILE, 0, warning)
