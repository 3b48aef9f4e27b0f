"""Builds the JSON Schema of each kind of project file: dawnline.yaml, and a workflow file."""

from collections.abc import Callable

from dawnline.core.config.keys.environment import WrittenSettingsFile
from dawnline.core.config.keys.workflow import installed_workflow_file
from dawnline.core.config.schema.alternatives import Schema
from dawnline.core.config.schema.generator import written_schema
from dawnline.core.interfaces.keys.section import Section

FILES: dict[str, Callable[[], type[Section]]] = {
    "project": lambda: WrittenSettingsFile,
    "workflow": installed_workflow_file,
}


def schema_of(kind: str) -> Schema:
    """Return the schema of one kind of file. `kind` is a key of FILES."""
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",  # Nothing is fetched from this URL.
        "$comment": "Written by `dawnline schema`, which replaces it.",
        "title": f"Dawnline {kind} file",
        **written_schema(FILES[kind]()),
    }
