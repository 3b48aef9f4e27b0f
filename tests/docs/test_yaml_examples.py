"""Every YAML example validates, once what it refers to is there."""

import json
import os

import pytest

from tests.dbt_projects import DUCKDB, PROJECT_FILE
from tests.docs.manual import as_file, blocks_of, tree_of

EXAMPLES = blocks_of("yaml")
DBT_EXAMPLES = [each for each in EXAMPLES if "dbt" in tree_of(each.text)]


def values_under(tree, *keys):
    """The texts under these keys, at any depth."""
    for key, value in tree.items() if isinstance(tree, dict) else enumerate(tree):
        if key in keys:
            yield from (
                each for each in (value if isinstance(value, list) else [value]) if isinstance(each, str)
            )
        if not isinstance(value, str):
            yield from values_under(value, *keys)


def settings_around(example):
    """What other examples declare, by name. Those on the same page have the last word."""
    declared = {"connections": {}, "channels": {}, "pools": {}, "calendars": {}, "variables": {}}
    for other in sorted(EXAMPLES, key=lambda other: other.page == example.page):
        kind, text = as_file(other.text)
        for key in declared.keys() & tree_of(text).keys() if kind == "project" else ():
            declared[key] |= tree_of(text)[key]
    return declared


def nodes_around(tree):
    """A virtual node for each node or output that it names and does not have."""
    own = {*tree.get("nodes", ()), *values_under(tree, "outputs"), "self", "children"}
    named = sorted(set(values_under(tree, "after", "previous", "node", "nodes")) - own)
    return {name.replace(".", "_"): {"outputs": [name] if "." in name else []} for name in named}


def project_around(example):
    kind, text = as_file(example.text)
    tree = tree_of(text)
    settings = text if kind == "project" else "project: shop\n"
    for key, declared in settings_around(example).items():
        if key not in tree_of(settings):
            settings += f"{key}: {json.dumps(declared)}\n"
    return {
        **dict.fromkeys(values_under(tree, "python"), "pass\n"),
        **{file: "select 1\n" for file in values_under(tree, "file") if file.endswith(".sql")},
        "dawnline.yaml": settings,
        "workflows/example.yaml": text if kind == "workflow" else "",
        "workflows/around.yaml": json.dumps({"nodes": nodes_around(tree)}),
    }


def dbt_project_of(example):
    """Return the files of a dbt project that has the models which the example names."""
    tree = tree_of(example.text)
    folder = tree["dbt"]["project"]
    profiles = {"analytics": {"target": "prod", "outputs": {"prod": DUCKDB}}}
    return {
        f"{folder}/dbt_project.yml": f"{PROJECT_FILE}models: {{+tags: nightly}}",
        f"{folder}/profiles.yml": json.dumps(profiles),
        **{f"{folder}/models/{name}.sql": "select 1" for name in tree.get("nodes", ["orders"])},
    }


def validate(dawnline, files):
    for name, text in files.items():
        (dawnline.root / name).parent.mkdir(parents=True, exist_ok=True)
        (dawnline.root / name).write_text(text, "utf-8")
    reply = dawnline("validate")
    assert reply.code == 0, reply.err


@pytest.mark.parametrize("example", [each for each in EXAMPLES if each not in DBT_EXAMPLES], ids=str)
def test_it_validates(shell, example):
    validate(shell(), project_around(example))


@pytest.mark.parametrize("example", DBT_EXAMPLES, ids=str)
def test_it_validates_with_dbt(shell, example, dbt, monkeypatch):
    dawnline = shell()
    monkeypatch.setenv("PATH", f"{dbt.parent}:{os.environ['PATH']}")
    if "/" in (executable := tree_of(example.text)["dbt"].get("executable", "")):
        (dawnline.root / executable).parent.mkdir(parents=True)
        (dawnline.root / executable).symlink_to(dbt)
    validate(dawnline, project_around(example) | dbt_project_of(example))
