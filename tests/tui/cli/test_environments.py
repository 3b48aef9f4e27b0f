"""Environments, as a user meets them: each has its own settings and state, and cannot reach another's."""

import os
import shutil
import subprocess

import pytest

from dawnline.core.baselines.live import forecast_process
from dawnline.core.config.inline_secrets import Secrets
from dawnline.core.config.loading import load_project
from dawnline.core.executors.celery.broker import queue_name
from dawnline.core.workspace.workspace import Workspace
from tests.commands import DAWNLINE, PAST, Shell, wait_until

PLAIN = "project: shop\nvariables: {schema: mart}\n"
BOTH = "dev: {variables: {schema: dev}}, prod: {default: true}"
NODES = """\
nodes:
  load: {shell: 'echo "$schema ${DAWNLINE_ENV-}" >> ran'}
"""


@pytest.fixture
def cli(tmp_path, monkeypatch):
    monkeypatch.delenv("DAWNLINE_ENV", raising=False)
    root = tmp_path / "shop"
    (root / "workflows").mkdir(parents=True)
    (root / "workflows/main.yaml").write_text(NODES)
    shell = Shell(root)
    configure(shell, BOTH)
    yield shell
    shell.close()


def configure(cli, entries, plain=PLAIN):
    environments = "" if entries is None else f"environments: {{{entries}}}\n"
    (cli.root / "dawnline.yaml").write_text(plain + environments)


def deploy(cli, *names):
    for name in names:
        reply = cli(*(("--env", name) if name else ()), "deploy", "--yes")
        assert reply.code == 0, reply.err


def opened(cli, *flags):
    """The environment and the version of the state that `status` finds."""
    status = cli(*flags, "status", "--json").json
    return status.get("error") or (status["environment"], status["version"])


def folders(cli):
    return sorted(path.name for path in cli.root.glob(".dawnline*"))


def git(cli, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    subprocess.run(["git", "-C", cli.root, *identity, *arguments], check=True, capture_output=True)


def commit(cli):
    git(cli, "init", "-q")
    git(cli, "add", "-A")
    git(cli, "commit", "-qm", "change")


def test_a_mistyped_environment_is_an_error_and_never_the_default(cli, monkeypatch):
    for name in ("dve", "Prod", "", " dev", "../x"):
        for command in (("ls",), ("validate",), ("nodes",), ("deploy", "--yes"), ("test", "load")):
            assert cli("--env", name, *command).code == 2
            monkeypatch.setenv("DAWNLINE_ENV", name)
            assert cli(*command).code == 2
            monkeypatch.delenv("DAWNLINE_ENV")
    assert "did you mean 'dev'?" in cli("--env", "dve", "ls").err
    assert "before the command" in cli("ls", "--env", "dev").err
    configure(cli, None)
    assert "has no `environments`" in cli("--env", "dev", "ls").err
    assert folders(cli) == []
    assert not (cli.root / "ran").exists()


def test_the_flag_wins_over_the_variable_for_one_command(cli, monkeypatch):
    monkeypatch.setenv("DAWNLINE_ENV", "dev")
    assert opened(cli, "--env=prod") == ("prod", 1)
    assert opened(cli) == ("dev", 1)
    assert folders(cli) == [".dawnline", ".dawnline-dev"]


def test_without_a_default_only_commands_that_read_files_need_no_name(cli):
    configure(cli, "dev: {}, prod: {protected: true}")
    for command in (("ls",), ("serve",), ("deploy", "--yes"), ("test", "load"), ("worker",)):
        assert "name an environment (dev, prod)" in cli(*command).err
    assert cli("validate", "--json").json["environments"] == ["dev", "prod"]
    assert cli("plan").code == 0
    assert folders(cli) == []


def test_previews_and_hints_name_the_environment(cli):
    deploy(cli, "dev")
    assert "Environment: dev" in cli("--env", "dev", "freeze", "load", "--dry-run").out
    assert cli("--env", "dev", "freeze", "load", "--yes", "--json").json["environment"] == "dev"
    assert "`dawnline --env dev serve`" in cli("--env", "dev", "status").out
    assert "`dawnline --env dev backfills`" in cli("--env", "dev", "backfill", "--cancel", "9", "-y").err
    assert "`dawnline serve`" in cli("status").out


def test_the_state_stays_with_its_name_when_the_default_moves(cli):
    configure(cli, None)
    deploy(cli, None)
    configure(cli, "dev: {}, prod: {}")
    assert "state that no environment keeps" in opened(cli, "--env", "prod")
    configure(cli, BOTH)
    assert opened(cli) == ("prod", 1)
    deploy(cli, "prod")
    configure(cli, "dev: {default: true}, prod: {}")
    assert "belongs to prod" in opened(cli)
    assert folders(cli) == [".dawnline"]
    (cli.root / ".dawnline-dev").mkdir()
    assert opened(cli) == ("dev", 1)
    assert opened(cli, "--env", "prod") == ("prod", 2)
    assert cli("--env", "prod", "rollback", "1", "--yes").code == 0
    assert opened(cli, "--env", "prod") == ("prod", 2)  # The versions differ only in the environment.


def test_existing_state_changes_hands_before_a_deploy_only_on_request(cli):
    configure(cli, None)
    deploy(cli, None)
    configure(cli, "dev: {default: true}, prod: {}")
    assert cli("deploy", "--dry-run").code == 0
    configure(cli, None)
    assert opened(cli) == (None, 1)
    configure(cli, BOTH)
    assert "was last opened as dev" in opened(cli)
    (cli.root / ".dawnline/environment").unlink()
    assert opened(cli) == ("prod", 1)


def test_a_renamed_or_removed_entry_begins_no_second_state(cli):
    deploy(cli, "prod", "dev")
    configure(cli, None)
    assert "add `environments: {prod: {default: true}}`" in opened(cli)
    configure(cli, "dev: {}, live: {default: true}")
    assert "add `renamed_from: prod`" in opened(cli)
    configure(cli, "trial: {renamed_from: dev}, live: {default: true, renamed_from: prod}")
    assert "rename the folder to .dawnline-trial" in opened(cli, "--env", "trial")
    (cli.root / ".dawnline-dev").rename(cli.root / ".dawnline-trial")
    deploy(cli, "live", "trial")
    configure(cli, "trial: {}, live: {}")
    assert opened(cli, "--env", "live") == ("live", 2)
    assert opened(cli, "--env", "trial") == ("trial", 2)


@pytest.mark.parametrize("entries", [BOTH, None])
def test_a_backup_of_production_does_not_open_as_dev(cli, tmp_path, entries):
    configure(cli, entries)
    deploy(cli, None)
    assert cli("backup", tmp_path / "backup.db").code == 0
    configure(cli, BOTH)
    (cli.root / ".dawnline-dev").mkdir()
    shutil.copy(tmp_path / "backup.db", cli.root / ".dawnline-dev/state.db")
    assert "restore a backup of dev" in opened(cli, "--env", "dev")


@pytest.mark.parametrize("broken", ["project: [", "", "project: shop\nenviroments: {dev: {}}\n"])
def test_a_broken_file_blocks_no_operator_and_lets_no_mistyped_name_through(cli, broken):
    deploy(cli, "prod", "dev")
    (cli.root / "dawnline.yaml").write_text(broken)
    assert opened(cli) == ("prod", 1)
    assert opened(cli, "--env", "dev") == ("dev", 1)
    assert cli("--env", "dev", "freeze", "load", "--yes").code == 0
    assert cli("--env", "dve", "ls").code == 2
    assert folders(cli) == [".dawnline", ".dawnline-dev"]


def test_a_protected_environment_refuses_uncommitted_edits(cli):
    protected = "dev: {}, prod: {default: true, protected: true}"
    configure(cli, protected)
    assert "not in git" in cli("deploy", "--dry-run").out
    git(cli, "init", "-q")
    assert "deploy --force" in cli("run", "--day", PAST).err
    assert folders(cli) == []
    commit(cli)
    deploy(cli, "prod")
    configure(cli, BOTH)  # The edit removes the protection itself.
    assert cli("deploy", "--yes").code == 3
    configure(cli, protected)
    (cli.root / "workflows/new.yaml").write_text("nodes: {extra: {shell: 'true'}}")
    assert "uncommitted" in cli("deploy", "--yes").err
    deploy(cli, "dev")
    assert opened(cli) == ("prod", 1)
    forced = cli("deploy", "--yes", "--force", "--json").json
    assert (forced["environment"], forced["protected"], forced["version"]) == ("prod", True, 2)


def test_an_entry_is_merged_key_by_key_and_its_secrets_are_not_stored(cli):
    (cli.root / "workflows/main.yaml").write_text("nodes: {load: {shell: 'true', notify: [oncall, chat]}}")
    (cli.root / "dawnline.yaml").write_text("""\
project: shop
heartbeat: http://127.0.0.1:1/beat
retention: 90d
pools: {default: 8, exports: 3}
channels: {oncall: "json://127.0.0.1:1/a", chat: "json://127.0.0.1:1/b"}
connections:
  crm: {type: postgres, host: crm, user: etl, password: first-secret}
  dw: {type: postgres, host: dw, user: etl, password: first-secret}
environments:
  dev:
    retention: {logs: 2d}
    pools: {default: 2}
    channels: {oncall: none, chat: "json://127.0.0.1:1/second-secret"}
    connections:
      crm: {password: second-secret}
      dw: {url: "postgresql://dev-dw/dw"}
  prod: {default: true}
""")
    project = load_project(cli.root, "dev")
    dev = project.settings
    prod = load_project(cli.root).settings
    reveal = Secrets(cli.root, {}).reveal
    assert dev.pools == {"default": 2, "exports": 3}
    assert (dev.retention.instances, dev.retention.logs) == (90 * 86400, 2 * 86400)
    assert (list(dev.channels), project.nodes["load"].notify) == (["chat"], ("chat",))
    assert reveal(dev.channels["chat"].url).endswith("second-secret")
    assert reveal(dev.connections["crm"].settings["password"]) == "second-secret"
    assert reveal(dev.connections["dw"].settings["password"]) == "first-secret"
    assert "host" not in dev.connections["dw"].settings
    assert "-secret" not in repr(dev)
    assert dev.heartbeat is None
    assert prod.heartbeat
    assert queue_name(dev, "default") != queue_name(prod, "default")


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ("pools: {default: many}", "6: pools.default: "),
        ("protectd: true", "6: unknown key 'protectd'; did you mean 'protected'?"),
        ("protected: perhaps", "6: protected: expected true or false"),
        ("environments: {}", "6: unknown key 'environments'"),
        ("default: true", "5: environments: 'prod' and 'dev' both say `default: true`"),
        ("database: postgresql://db/state", "6: database: prod and dev cannot share one state"),
    ],
)
def test_validate_finds_a_mistake_in_any_entry_on_its_own_line(cli, entry, cause):
    head = "project: shop\ndatabase: postgresql://db/state\nenvironments:\n  prod: {default: true}\n"
    (cli.root / "dawnline.yaml").write_text(f"{head}  dev:\n    {entry}\n")
    reply = cli("validate")
    assert reply.code == 2
    assert f"dawnline.yaml:{cause}" in reply.err


@pytest.mark.parametrize(
    ("production", "override", "node", "warns"),
    [
        ("type: sqlite, path: a.db", "", "sql: {connection: dw, text: 'delete from t'}", True),
        ("type: sqlite, path: a.db", "", "sql: {connection: dw, text: 'select 1'}", False),
        ("type: duckdb, path: a.db", "path: ./a.db", "shell: x, uses: dw", True),
        ("type: duckdb, path: a.db", "path: b.db", "shell: x, uses: dw", False),
        ("type: postgres, host: db, database: dw", "url: 'postgres://DB/dw'", "shell: x, uses: dw", True),
        ("type: postgres, host: db, database: dw", "database: dev", "shell: x, uses: dw", False),
        ("type: postgres, url: '${env:UNSET_URL}'", "user: me", "shell: x, uses: dw", True),
    ],
)  # fmt: skip
def test_validate_warns_when_dev_writes_to_a_protected_database(cli, production, override, node, warns):
    (cli.root / "workflows/main.yaml").write_text(f"nodes: {{load: {{{node}}}}}")
    entries = f"dev: {{connections: {{dw: {{{override}}}}}}}, prod: {{default: true, protected: true}}"
    configure(cli, entries, f"{PLAIN}connections: {{dw: {{{production}}}}}\n")
    warnings = cli("validate", "--json").json["warnings"]
    assert any("dev writes to the connection 'dw'" in each for each in warnings) == warns


def test_validate_warns_about_a_misspelt_variable_in_an_entry(cli):
    configure(cli, "dev: {variables: {shema: dev}}")
    assert "did you mean 'schema'?" in cli("validate").err


@pytest.mark.slow
def test_the_shell_completes_environments_and_their_instances(cli):
    deploy(cli, "dev")

    def complete(line):
        words = {"COMP_WORDS": line, "COMP_CWORD": str(len(line.split()) - 1)}
        variables = os.environ | words | {"_DAWNLINE_COMPLETE": "complete_bash"}
        return subprocess.run(DAWNLINE, cwd=cli.root, env=variables, capture_output=True, text=True).stdout

    assert complete("dawnline --env d").split() == ["dev"]
    assert complete("dawnline --env dev logs load@").startswith("load@")
    assert folders(cli) == [".dawnline-dev"]


def test_tasks_get_their_environment_and_its_variables(cli):
    assert cli("--env", "dev", "run", "--day", PAST).code == 0
    assert cli("run", "--day", PAST).code == 0
    assert cli.read("ran") == ["dev", "dev", "mart", "prod"]


@pytest.mark.slow
@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_dev_is_added_beside_a_running_production_and_neither_touches_the_other(cli, request, database):
    plain = PLAIN
    dev = "variables: {schema: dev}"
    if database == "postgres":
        url = request.getfixturevalue("postgres_state")
        plain += f"database: '{url}'\n"
        dev += f", database: '{url}_dev'"
    configure(cli, None, plain)
    (cli.root / "workflows/main.yaml").write_text(NODES.replace("{shell", "{schedule: manual, shell"))
    production = cli.serve()
    configure(cli, f"dev: {{{dev}}}, prod: {{default: true}}", plain)
    development = cli.start("--env", "dev", "serve")
    wait_until(lambda: "engine started" in development.output.read_text())
    deploy(cli, "prod")
    assert cli.json("status")["engine"]["pid"] == production.pid
    assert cli.json("--env", "dev", "status")["engine"]["pid"] == development.pid
    assert cli("--env", "dev", "trigger", "load", "--wait").code == 0
    assert cli.json("ls") == []
    assert cli("trigger", "load", "--wait").code == 0
    assert cli.read("ran") == ["dev", "dev", "mart", "prod"]
    assert len(cli.json("--env", "dev", "ls")) == len(cli.json("ls")) == 1
    assert [len(list(cli.root.glob(f"{folder}/claims"))) for folder in folders(cli)] == [1, 1]


def test_no_other_environment_opens_a_state_in_postgres(cli, request, monkeypatch):
    url = request.getfixturevalue("postgres_state")
    monkeypatch.setenv("STATE", url)
    plain = f"{PLAIN}database: '{url}'\n"
    entries = "dev: {database: '${env:STATE}'}, prod: {default: true}"
    configure(cli, None, plain)
    deploy(cli, None)
    configure(cli, entries, plain)
    assert "only the default entry may keep" in opened(cli, "--env", "dev")
    deploy(cli, "prod")
    for command in (("ls",), ("deploy", "--yes"), ("worker",)):
        assert "the environment prod, not of dev" in cli("--env", "dev", *command).err
    assert (
        "belongs to the environment prod"
        in cli("--env", "dev", "worker", "--state", cli.root / ".dawnline").err
    )
    configure(cli, BOTH, plain)
    deploy(cli, "dev")
    configure(cli, entries, plain)
    assert "the environment prod" in cli("--env", "dev", "move-state", "--yes").err
    monkeypatch.setenv("STATE", f"{url}_dev")
    assert cli("--env", "dev", "move-state", "--yes").code == 0
    assert (opened(cli, "--env", "dev"), opened(cli)) == (("dev", 1), ("prod", 2))
    configure(cli, "dev: {}, prod: {}", plain)
    assert "only the default entry inherits one" in opened(cli, "--env", "prod")


@pytest.mark.slow
def test_environments_that_share_a_broker_get_only_their_own_tasks(cli, postgres_state, redis):
    (cli.root / "workflows/main.yaml").write_text(NODES.replace("{shell", "{schedule: manual, shell"))
    executor = f"executor: {{type: celery, broker: '{redis.url}'}}"
    dev = f"variables: {{schema: dev}}, database: '{postgres_state}_dev', {executor}"
    configure(cli, f"dev: {{{dev}}}, prod: {{default: true, database: '{postgres_state}', {executor}}}")
    deploy(cli, "prod", "dev")
    worker = cli.start("--env", "dev", "worker")
    wait_until(lambda: "worker started" in worker.output.read_text())
    cli.serve()
    assert cli("trigger", "load").code == 0
    wait_until(lambda: cli.json("ls")[0]["state"] == "queued")
    assert cli("--env", "dev", "trigger", "load", "--wait").code == 0
    assert cli.read("ran") == ["dev", "dev"]
    assert cli.json("ls")[0]["state"] == "queued"


@pytest.mark.slow
def test_the_forecast_process_reads_its_own_environment(cli, monkeypatch):
    configure(cli, "dev: {baselines: {trial: {nodes: load, committed: '06:00'}}}, prod: {default: true}")
    deploy(cli, "prod", "dev")
    with Workspace.open(cli.root, environment="dev") as workspace:
        monkeypatch.setattr(forecast_process, "LARGE_PROJECT_NODES", 0)
        assert workspace.baselines.key_path("trial").baseline_view.name == "trial"
        assert workspace.baselines._forecast_process.has_child
