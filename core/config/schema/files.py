"""Builds a project's schema files, and the line with which a project file points to its schema."""

import json
import posixpath

from dawnline.core.config.files import SETTINGS_FILE
from dawnline.core.config.schema.file_schemas import FILES, schema_of

SCHEMA_FILES = {kind: f".schemas/dawnline-{kind}.json" for kind in FILES}


def schema_texts() -> dict[str, str]:
    """Return the text of each schema file, by its path in the project's folder."""
    return {file: json.dumps(schema_of(kind), indent=1) + "\n" for kind, file in SCHEMA_FILES.items()}


def first_line(file: str) -> str:
    """Return the comment that tells an editor the schema of `file`, a path in the project's folder."""
    schema = SCHEMA_FILES["project" if file == SETTINGS_FILE else "workflow"]
    relative_path = posixpath.relpath(f"/{schema}", posixpath.dirname(f"/{file}"))
    return f"# yaml-language-server: $schema={relative_path}"
