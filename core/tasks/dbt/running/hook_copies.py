"""Copies the deployed project with other hooks, because a dbt command runs every hook that it finds."""

import json
import shutil
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import yaml

from dawnline.core.tasks.dbt.definition import END_HOOKS, START_HOOKS
from dawnline.core.tasks.dbt.running.results import members_built, results_of_cycle
from dawnline.core.tasks.dbt.running.work import DbtWork

# dbt runs hooks only if something is selected. This model builds nothing.
EMPTY_MODEL = "dawnline_hooks"
_EMPTY_MODEL_SQL = (
    "{{ config(materialized='ephemeral', enabled=true, access='protected', contract={'enforced': false}) }}"
    " select 1"
)
_CREATE_SCHEMAS = """{% if execute %}{% set done = [] %}
{% for node in graph.nodes.values() if node.unique_id in MEMBERS
   and (node.database, node.schema) not in done %}
{% do done.append((node.database, node.schema)) %}
{% if not adapter.check_schema_exists(node.database, node.schema) %}
{% do adapter.create_schema(api.Relation.create(database=node.database, schema=node.schema)) %}
{% endif %}{% endfor %}{% endif %}"""
_END_CONTEXT = """{%- set results, schemas, database_schemas = [], [], [] %}{% if execute %}
{%- for result in fromjson(RESULTS) if result.unique_id in graph.nodes %}
{%- do results.append(dict(result, node=graph.nodes[result.unique_id])) %}{% endfor %}
{%- for node in graph.nodes.values() if node.unique_id in MEMBERS and node.relation_name %}
{%- if node.schema not in schemas %}{% do schemas.append(node.schema) %}{% endif %}
{%- if (node.database, node.schema) not in database_schemas %}
{%- do database_schemas.append((node.database, node.schema)) %}{% endif %}{% endfor %}{% endif -%}"""


def without_hooks(files: Path) -> Path:
    """Return a copy that has no hooks. All attempts share it."""
    copy = files.with_name("without_hooks")
    if not copy.exists():
        with TemporaryDirectory(dir=files.parent) as scratch:
            draft = Path(scratch, "draft")
            _copy(files, draft, None, "")
            with suppress(OSError):  # Another attempt may have been quicker.
                draft.rename(copy)
    return copy


def copy_with_hooks(work: DbtWork, copy: Path) -> None:
    """Make a copy that has only the hooks of this work, and `EMPTY_MODEL`."""
    if work.hooks == START_HOOKS:
        prelude = _CREATE_SCHEMAS.replace("MEMBERS", json.dumps(work.members))
    else:
        results = results_of_cycle(work)
        prelude = _END_CONTEXT.replace("MEMBERS", json.dumps(members_built(work, results)))
        prelude = prelude.replace("RESULTS", json.dumps(json.dumps(results)))
    _copy(Path(work.call.files), copy, work.hooks, prelude)
    project = copy / work.call.inner_folder
    settings = yaml.safe_load((project / "dbt_project.yml").read_bytes())
    models = project / (settings.get("model-paths") or ["models"])[0]
    models.mkdir(parents=True, exist_ok=True)
    (models / f"{EMPTY_MODEL}.sql").write_text(_EMPTY_MODEL_SQL)


def _copy(files: Path, copy: Path, kept: str | None, prelude: str) -> None:
    """Keep only the hooks of one kind, in the project and its packages. Each begins with `prelude`."""
    shutil.copytree(files, copy)
    for path in copy.rglob("dbt_project.yml"):
        settings = yaml.safe_load(path.read_bytes())
        found = {kind: settings.pop(kind, None) or [] for kind in (START_HOOKS, END_HOOKS)}
        if kept and found[kept]:
            hooks: list[Any] = found[kept] if isinstance(found[kept], list) else [found[kept]]
            settings[kept] = [prelude + hook for hook in hooks]
        path.write_text(yaml.safe_dump(settings, sort_keys=False))
