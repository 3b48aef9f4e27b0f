"""`${env:NAME:-DEFAULT}` gives the default if the variable is unset or empty, wherever it is written."""

import pytest

from dawnline.core.config.inline_secrets import Secrets
from dawnline.core.config.loading import load_project
from tests.commands import Shell


def project(root, node, settings=""):
    (root / "workflows").mkdir(exist_ok=True)
    (root / "workflows/main.yaml").write_text(f"nodes:\n  a:\n    {node}\n")
    (root / "dawnline.yaml").write_text(f"project: shop\n{settings}\n")
    return Shell(root)


@pytest.mark.parametrize("value", [None, "", "given"])
@pytest.mark.parametrize("default", ["eu", "", 'it\'s "$HOME" `id`'])
def test_a_shell_task_gets_plain_text_inside_any_quotes(tmp_path, monkeypatch, value, default):
    monkeypatch.delenv("REGION", raising=False)
    if value is not None:
        monkeypatch.setenv("REGION", value)
    mark = f"${{env:REGION:-{default}}}"
    node = f"""params:
      region: |-
        {mark}
    shell: |
      printf '%s\\n' "{mark}" '{mark}' "$region" "$(echo {mark})" '${mark}' > out"""
    if default not in ("eu", ""):
        node = node.replace(f"'${mark}'", "'$${env:REGION:-x}'")
    assert project(tmp_path, node)("test", "a").code == 0
    *lines, escaped = (tmp_path / "out").read_text().splitlines()
    assert lines == [value or default] * 4
    assert escaped.startswith("${env:REGION:-")


@pytest.mark.slow
def test_sql_checks_and_connections_use_the_default(tmp_path, monkeypatch):
    monkeypatch.setenv("EMPTY", "")
    settings = "connections: {db: {type: sqlite, path: '${env:UNSET_FILE:-dev.db}'}}"
    sql = "create table ${env:UNSET_TABLE:-orders} as select '${env:EMPTY:-eu}' as region"
    cli = project(tmp_path, f'sql: {{connection: db, text: "{sql}"}}', settings)
    assert cli("test", "a").code == 0
    query = "select region = '${env:UNSET_REGION:-eu}' from orders"
    assert project(tmp_path, f'check: {{connection: db, sql: "{query}"}}', settings)("check", "a").code == 0
    assert project(tmp_path, "check: {path: '${env:EMPTY:-dev.db}'}")("check", "a").code == 0


@pytest.mark.parametrize(
    ("key", "text"),
    [
        ("password", "${env:PW:-hunter2}"),
        ("url", "postgresql://ann:${env:PW:-hunter2}@${env:HOST:-db}:${env:PORT:-5432}/dw"),
        ("url", "postgresql://${env:LOGIN:-ann:hunter2}@db/dw"),
        ("url", "${env:URL:-postgresql://ann:hunter2@db/dw}"),
    ],
)
def test_a_default_in_the_place_of_a_secret_is_not_stored(tmp_path, key, text):
    keys = f"type: postgres, host: db, port: '${{env:PORT:-5432}}', {key}: '{text}'"
    project(tmp_path, "shell: x", f"connections: {{dw: {{{keys}}}}}")
    settings = load_project(tmp_path).settings
    assert "hunter2" not in repr(settings)
    assert "hunter2" in Secrets(tmp_path, {}).reveal(settings.connections["dw"].settings[key])


@pytest.mark.parametrize(
    ("node", "settings", "cause"),
    [
        ("shell: 'echo ${env:A:-${env:B}}'", "", "without { or }"),
        ("shell: 'echo ${env:A-x}'", "", "write ${env:NAME}"),
        ("webhook: {token: '${env:A:-x}'}", "", "a token cannot have a default"),
        ("shell: x", "connections: {a: {type: mysql, host: h, port: '${env:P:-x}'}}", "from 1 to 65535"),
    ],
)
def test_validate_reports_a_bad_default(tmp_path, node, settings, cause):
    assert cause in project(tmp_path, node, settings)("validate").err
