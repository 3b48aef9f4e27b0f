"""Where a project keeps its schemas, and the line by which a file names its own."""

import json
import posixpath

from dawnline.core.project.files import SETTINGS_FILE
from dawnline.core.project.schema.sections import FILES, schema_of

SCHEMA_FILES = {kind: f".schemas/dawnline-{kind}.json" for kind in FILES}


def schema_texts() -> dict[str, str]:
    """By path from the project's folder."""
    return {file: json.dumps(schema_of(kind), indent=1) + "\n" for kind, file in SCHEMA_FILES.items()}


def first_line(file: str) -> str:
    """For the project file at this path from the project's folder."""
    schema = SCHEMA_FILES["project" if file == SETTINGS_FILE else "workflow"]
    return f"# yaml-language-server: $schema={posixpath.relpath(f'/{schema}', posixpath.dirname(f'/{file}'))}"
