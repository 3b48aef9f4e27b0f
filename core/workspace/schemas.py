"""Writes the JSON Schemas into a project, so that an editor can check and complete its YAML files."""

from pathlib import Path

from dawnline.core.common.errors import RefusedError
from dawnline.core.common.mistakes import Mistakes, read_text
from dawnline.core.config.files import SETTINGS_FILE, workflow_files
from dawnline.core.config.loading import require_project
from dawnline.core.config.schema.files import first_line, schema_texts


def write_schemas(root: Path) -> list[str]:
    """Write or replace the schemas, and return their paths. The project's files may have mistakes."""
    require_project(root.absolute())
    texts = schema_texts()
    try:
        for file, text in texts.items():
            (root / file).parent.mkdir(exist_ok=True)
            (root / file).write_text(text, "utf-8")
    except OSError as error:
        raise RefusedError(f"cannot write {error.filename}: {error.strerror}") from error
    return sorted(texts)


def missing_schema_lines(root: Path) -> dict[str, str]:
    """Return the first line to add to each project file that does not name its schema."""
    lines = {file: first_line(file) for file in (SETTINGS_FILE, *workflow_files(root))}
    return {
        file: line for file, line in lines.items() if line not in (read_text(root, file, Mistakes()) or "")
    }
