"""`diff`, `versions --diff` and the diffs in a deploy's preview, on real repositories."""

import shutil
import socket
from datetime import UTC, datetime, timedelta

import pytest
from markdown_it import MarkdownIt

from tests.commands import Shell
from tests.projects import write_project
from tests.repositories import commit, edit, git

DB = "connections: {db: {type: sqlite, path: a.db}}\n"
BASELINE = "baselines: {morning: {nodes: [c], committed: '06:00'}}\n"
CHAIN = """
    a: {shell: echo one, schedule: daily 02:00, expected: 1h}
    b: {shell: echo b, schedule: daily 02:00, expected: 1h, after: [a]}
    c: {schedule: daily 02:00, after: [b]}
    apart: {shell: echo apart, expected: 1m}
"""
ONE_TO_TWO = "--- Command\n+++ Command\n@@ -1 +1 @@\n-echo one\n+echo two\n"


@pytest.fixture
def committed(shell):
    def make(*arguments):
        dawnline = shell(*arguments)
        commit(dawnline.root)
        return dawnline

    return make


def change(dawnline, old, new, file="workflows/main.yaml"):
    edit(dawnline.root / file, old, new)


def contents(folder):
    return {
        path: (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.rglob("*") if path.is_file()
    }


def test_it_shows_what_changes_and_what_is_below_it_and_touches_nothing(committed):
    dawnline = committed(CHAIN, BASELINE)
    assert "No node or setting differs." in dawnline("diff", "HEAD").out
    change(dawnline, "echo one", "echo two")
    change(dawnline, "apart: {shell: echo apart, expected: 1m}", "")
    (dawnline.root / "workflows/untracked.yaml").write_text("nodes: {d: {after: [a]}}")
    before = contents(dawnline.root)
    found = dawnline.json("diff", "HEAD")
    assert contents(dawnline.root) == before
    assert not (dawnline.root / ".dawnline").exists()
    expected = {
        "added": ["d"],
        "removed": ["apart"],
        "changed": {"a": ["task changed"]},
        "edges_added": [{"parent": "a", "child": "d", "origin": "after"}],
        "edges_removed": [],
        "downstream": ["b", "c"],
        "baselines": ["morning"],
        "diffs": {"a": ONE_TO_TWO},
    }
    assert {key: found[key] for key in expected} == expected


@pytest.mark.slow
def test_a_deploy_and_two_versions_show_the_same_diffs(committed):
    dawnline = committed(CHAIN, BASELINE)
    assert "nothing has been deployed" in dawnline("versions", "--diff", 1, 2).err
    assert not (dawnline.root / ".dawnline").exists()
    dawnline.json("deploy", "--yes")
    change(dawnline, "echo one", "echo two")
    from_git = dawnline.json("diff", "HEAD")
    deployed = dawnline.json("deploy", "--yes")
    between = dawnline.json("versions", "--diff", 1, 2)
    assert between["diffs"] == {"a": ONE_TO_TWO}
    assert all(between[key] == from_git[key] == deployed[key] for key in between)
    assert "  -echo two\n  +echo one\n" in dawnline("versions", "--diff", 2, 1).out
    for missing in (0, 3, 10**30):
        error = dawnline.json("versions", "--diff", 1, missing, code=2)["error"]
        assert error == f"there is no version {missing}; the versions are 1 to 2"


def test_a_project_in_a_subfolder_with_links_outside_scripts_and_attributes(tmp_path):
    repository = tmp_path / "repository"
    nodes = f"""
        up: {{sql: {{connection: db, file: ../lib/up.sql}}}}
        absolute: {{sql: {{connection: db, file: {repository}/lib/up.sql}}}}
        linked: {{sql: {{connection: db, file: sql/up.sql}}}}
        moved: {{sql: {{connection: db, file: moved.sql}}}}
        elsewhere: {{sql: {{connection: db, file: ../../elsewhere.sql}}}}
        generated: {{sql: {{connection: db, file: build/made.sql}}}}
        locking: {{shell: 'true', uses: [file]}}
    """
    files = {
        "../lib/up.sql": "select 1\r\n-- $Format:%H$\r\n",
        "../lib/other.sql": "select 9\n",
        "../flows/more é.yaml": "nodes:\r\n  more: {shell: echo one}\r\n",
        "../../elsewhere.sql": "select 3",
        "build/made.sql": "select 4",
        "../.gitignore": "build/",
        "../.gitattributes": "* text=auto eol=crlf export-subst\nlib export-ignore\n*.yaml export-ignore",
    }
    root = repository / "my etl"
    root.mkdir(parents=True)
    file = f"file: {{type: duckdb, path: {root}/w.duckdb}}"
    write_project(root, nodes, f"connections: {{db: {{type: sqlite, path: a.db}}, {file}}}", files)
    (root / "sql").symlink_to("../lib")
    (root / "moved.sql").symlink_to(repository / "lib/other.sql")
    (root / "workflows/shared").symlink_to("../../flows")
    commit(repository)
    dawnline = Shell(root)
    unchanged = dawnline.json("diff", "HEAD")
    assert (unchanged["changed"], unchanged["added"], unchanged["removed"]) == ({}, [], [])
    assert [text.split()[5] for text in unchanged["warnings"]] == ["../../elsewhere.sql,", "build/made.sql,"]

    edit(repository / "lib/up.sql", "select 1", "select 2")
    edit(repository / "flows/more é.yaml", "echo one", "echo two")
    (root / "moved.sql").unlink()
    (root / "moved.sql").symlink_to("sql/up.sql")
    diffs = dawnline.json("diff", "HEAD")["diffs"]
    assert diffs.keys() == {"up", "absolute", "linked", "moved", "more"}
    assert diffs["linked"].endswith("-select 1\n+select 2\n -- $Format:%H$\n")
    assert "-select 9\n" in diffs["moved"]


def test_a_script_in_a_submodule_is_read_at_its_old_commit(shell, tmp_path):
    library = tmp_path / "library"
    library.mkdir()
    (library / "a.sql").write_text("select 1")
    commit(library)
    dawnline = shell("a: {sql: {connection: db, file: lib/a.sql}}", DB)
    git(dawnline.root, "init", "-q")
    git(dawnline.root, "-c", "protocol.file.allow=always", "submodule", "add", library, "lib")
    commit(dawnline.root)
    change(dawnline, "1", "2", "lib/a.sql")
    commit(dawnline.root / "lib")
    assert dawnline.json("diff", "HEAD")["diffs"]["a"].endswith("-select 1\n+select 2\n")


def test_before_the_project_existed_everything_is_new(tmp_path, monkeypatch):
    commit(tmp_path)
    dawnline = Shell(write_project(tmp_path / "etl", CHAIN, BASELINE))
    found = dawnline.json("diff", "HEAD")
    assert (found["added"], found["baselines"]) == (["a", "b", "c", "apart"], ["morning"])
    assert found["warnings"] == ["HEAD has no project in this folder, so everything is new"]
    commit(tmp_path)
    monkeypatch.setenv("GIT_DIR", str(tmp_path / ".git"))  # as in a hook
    assert dawnline.json("diff", "HEAD")["added"] == []


@pytest.mark.parametrize(
    ("revision", "message"),
    [
        ("nowhere", "unknown revision 'nowhere'"),
        ("0" * 40, "unknown revision"),
        ("HEAD:dawnline.yaml", "unknown revision"),
        ("HEAD~1..HEAD", "not a range"),
        ("--output=written", "is not a revision"),
        ("", "is not a revision"),
        (
            "HEAD~1",
            "the files in HEAD~1 have mistakes, so compare with another revision:\nworkflows/main.yaml:2:",
        ),
    ],
)
def test_a_bad_revision_is_a_clear_error_and_changes_nothing(committed, revision, message):
    dawnline = committed("a: {after: [nobody]}")
    change(dawnline, "after: [nobody]", "")
    commit(dawnline.root)
    before = contents(dawnline.root)
    reply = dawnline("diff", "--", revision)
    assert (reply.code, reply.out) == (2, "")
    assert message in reply.err
    assert contents(dawnline.root) == before


def test_incomplete_clones_no_repository_and_no_git_are_clear_errors(committed, tmp_path, monkeypatch):
    origin = committed(CHAIN)
    change(origin, "echo one", "echo two")
    commit(origin.root)
    git(origin.root, "config", "uploadpack.allowFilter", "true")
    for name, option, message in (
        ("shallow", "--depth=1", "this clone is shallow"),
        ("partial", "--filter=blob:none", "this clone lacks workflows/main.yaml"),
    ):
        git(tmp_path, "clone", "-q", option, origin.root.as_uri(), name)
        assert message in Shell(tmp_path / name).json("diff", "HEAD~1", code=2)["error"]
    shutil.rmtree(origin.root / ".git")
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path))
    assert "needs a git repository" in origin.json("diff", "HEAD", code=2)["error"]
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "needs git" in origin.json("diff", "HEAD", code=3)["error"]


def test_a_rename_is_not_a_removal_in_either_direction(committed):
    dawnline = committed(CHAIN)
    change(dawnline, "a: {shell: echo one", "first: {renamed_from: a, shell: echo two")
    change(dawnline, "[a]", "[first]")
    found = dawnline.json("diff", "HEAD")
    assert (found["renamed"], found["diffs"]) == ({"a": "first"}, {"first": ONE_TO_TWO})
    assert found["added"] == found["removed"] == found["edges_added"] == []
    commit(dawnline.root)
    write_project(dawnline.root, CHAIN)
    assert dawnline.json("diff", "HEAD")["renamed"] == {"first": "a"}


@pytest.mark.parametrize(
    ("old", "new", "setting", "downstream"),
    [
        ("region: eu", "region: us", "variables.region changed", "derived plain gated looped c"),
        ("a.db", "b.db", "connections.db changed", "query user c"),
        ("a.db", "a.db, maintenance: [sun 09:00-10:00]", "maintenance.db added", "query user c"),
        ("few: 1", "few: 2", "pools.few changed", "pooled c"),
        ("06:00", "07:00", "baselines.morning changed", ""),
    ],
)
def test_a_changed_setting_reaches_the_nodes_that_use_it(committed, old, new, setting, downstream):
    nodes = """
        derived: {shell: 'ls ${folder}'}
        plain: {shell: 'ls $region'}
        gated: {when: {value: '${region}', is: eu}}
        looped: {shell: 'echo ${item}', for_each: ['${region}']}
        replaced: {shell: 'ls ${region}', params: {region: apac}}
        unrelated: {shell: 'echo region $regions'}
        query: {sql: {connection: db, text: select 1}}
        user: {shell: 'true', uses: [db]}
        pooled: {shell: 'true', pool: few}
        c: {after: [derived, pooled], previous: [user]}
    """
    dawnline = committed(
        nodes, DB + BASELINE + "variables: {region: eu, folder: '/${region}'}\npools: {few: 1}"
    )
    change(dawnline, old, new, "dawnline.yaml")
    found = dawnline.json("diff", "HEAD")
    assert (found["settings"], found["downstream"]) == ([setting], downstream.split())
    assert found["baselines"] == ["morning"]


def test_a_changed_script_that_a_command_calls_is_named_and_reaches_its_nodes(committed):
    nodes = CHAIN.replace("echo b,", "bash ./bin/b.sh same.txt > out.txt,")
    dawnline = committed(nodes, BASELINE, {"bin/b.sh": "echo 1", "same.txt": "x\n"})
    change(dawnline, "1", "2", "bin/b.sh")
    (dawnline.root / "same.txt").write_bytes(b"x\r\n")
    (dawnline.root / "out.txt").write_text("made by a run")
    found = dawnline.json("diff", "HEAD")
    assert found["warnings"] == ["./bin/b.sh has changed, and is named in the task of b"]
    assert (found["downstream"], found["baselines"]) == (["b", "c"], ["morning"])


@pytest.mark.slow
def test_environments_need_no_default_and_may_be_newer_than_the_revision(committed):
    dawnline = committed(CHAIN.replace("echo one", "'echo ${v}'"), BASELINE + "variables: {v: x}")
    entries = "environments: {dev: {variables: {v: y}}, prod: {protected: true}}"
    change(dawnline, "variables:", f"{entries}\nvariables:", "dawnline.yaml")
    assert dawnline.json("--env", "dev", "diff", "HEAD")["downstream"] == ["a", "b", "c"]
    commit(dawnline.root)
    change(dawnline, "v: y", "v: z", "dawnline.yaml")
    assert dawnline("validate", "--strict").code == 0
    heading, warning, setting, *_ = dawnline("diff", "HEAD").out.splitlines()
    assert heading.endswith("in the environment prod")
    assert "`dawnline --env dev diff`" in warning
    assert setting == "  ~ dawnline.yaml  environments.dev changed"
    assert "unknown environment" in dawnline.json("--env", "deb", "diff", "HEAD", code=2)["error"]
    assert not list(dawnline.root.glob(".dawnline*"))
    dawnline.json("--env", "dev", "deploy", "--yes")
    assert dawnline.json("--env", "dev", "diff", "HEAD")["has_history"]
    assert not dawnline.json("--env", "prod", "diff", "HEAD")["has_history"]


def test_conditions_loops_and_the_keys_of_a_check_are_shown(committed):
    dawnline = committed("a: {check: {path: in.csv, every: 1m}}\nb: {after: [a], shell: 'true'}")
    change(dawnline, "in.csv, every: 1m", "new.csv, every: 2m, until: '05:30'")
    change(dawnline, "after:", "run_if: all_done, for_each: [x], when: {value: '$[dd]', is: '01'}, after:")
    found = dawnline.json("diff", "HEAD")
    assert [text.partition(":")[0] for text in found["changed"]["b"]] == ["when", "run_if", "for_each"]
    assert "-path: in.csv\n-every: 1m\n+path: new.csv\n+every: 2m\n+until: 05:30\n" in found["diffs"]["a"]


@pytest.mark.slow
def test_no_secret_is_shown_from_either_side(committed):
    nodes = """
        a: {shell: 'login Xq7one1z; PGPASSWORD=Zk3one9y psql # one', env: {A: Yy4one}, params: {p: Ww5one}}
        b: {sql: {connection: db, text: "select 'one', '${v}' from t where date_key = '20260101'"}}
        c: {shell: 'login Xq7one1z Tt9one'}
    """
    settings = """
        variables: {v: Vv6one}
        connections: {db: {type: postgres, url: 'postgresql://etl:Xq7one1z@127.0.0.1/shop'},
          crm: {type: mysql, host: 127.0.0.1, password: '${env:NO_SUCH:-Tt9one}'}}
        channels: {chat: 'json://127.0.0.1/Uu8one'}
    """
    dawnline = committed(nodes, settings)
    dawnline.json("deploy", "--yes")
    change(dawnline, "one", "two")
    change(dawnline, "one", "two", "dawnline.yaml")
    for flags in ((), ("--json",), ("--format", "markdown")):
        reply = dawnline("diff", "HEAD", *flags)
        assert not any(
            start in reply.out + reply.err for start in ("Tt9", "Xq7", "Zk3", "Yy4", "Ww5", "Vv6", "Uu8")
        )
        assert "+login ***; PGPASSWORD=*** psql # two" in reply.out
        assert "date_key = '20260101'" in reply.out
        assert "Only a hidden secret has changed" in reply.out
    preview = dawnline("deploy", "--dry-run").out
    assert not any(start in preview for start in ("Xq7two", "Zk3", "Yy4", "Ww5", "Vv6", "Uu8"))


def test_text_stays_text_in_markdown_and_in_the_terminal(committed):
    dawnline = committed(CHAIN + "    p: {python: p.py}", "", {"p.py": "'''\n```\n'''\nprint(1)\n"})
    name = "`x` | <b>@all</b> [a](b)"
    (dawnline.root / "p.py").write_text("'''\n```\n````\n<img src=x> @all \x1b[2J\x08\n'''\nprint(1)\n")
    write_project(dawnline.root, CHAIN + f"    p: {{python: p.py, owner: '{name}'}}")
    with (dawnline.root / "dawnline.yaml").open("a") as file:
        file.write("baselines: {__b__: {nodes: [c], committed: '06:00'}}")
    git(dawnline.root, "tag", "`<i>@all")
    assert "@all \\x1b[2J\\x08\n" in dawnline("diff", "HEAD").out
    tokens = MarkdownIt("commonmark").parse(dawnline("diff", "`<i>@all", "--format", "markdown").out)
    tokens += [child for token in tokens for child in token.children or ()]
    code = "".join(token.content for token in tokens if token.type in ("fence", "code_inline"))
    prose = "".join(token.content for token in tokens if token.type == "text" or "html" in token.type)
    assert all(text in code for text in (name, "<img src=x>", "__b__", "`<i>@all"))
    assert not set(prose) & set("@<`|_")


@pytest.mark.parametrize(
    ("before", "after", "verdict", "code", "message"),
    [
        ("expected: 1h", "expected: 2h", "in_time", 0, ""),
        ("expected: 1h", "expected: 5h", "made_late", 1, "makes these baselines late: morning"),
        ("expected: 1h", "expected: 1h, paused: true", "made_late", 1, "late: morning"),
        ("retries: 0", "expected: 5h", "made_late", 1, "late: morning"),
        ("expected: 5h", "expected: 6h", "already_late", 0, "were late before"),
        ("expected: 1h", "retries: 0", "unknown", 0, "cannot tell"),
    ],
)
def test_without_state_expected_durations_give_the_forecast(committed, before, after, verdict, code, message):
    dawnline = committed(f"c: {{shell: 'true', schedule: daily 02:00, {before}}}", BASELINE)
    change(dawnline, before, after)
    reply = dawnline("diff", "HEAD", "--fail-if-late", "--json")
    assert (reply.code, reply.json["forecasts"][0]["verdict"]) == (code, verdict)
    assert message in reply.err
    plain = dawnline("diff", "HEAD")
    assert (plain.code, "in time" in plain.out) == (0, verdict == "in_time")


@pytest.mark.parametrize("days", ["* * 1", "* * 4", "15 * *"])
def test_a_baseline_that_is_late_on_only_some_days_is_found(committed, days):
    dawnline = committed(CHAIN, BASELINE + "pools: {default: 1}")
    change(dawnline, "echo apart, expected: 1m", f"echo apart, expected: 5h, schedule: '0 1 {days}'")
    assert dawnline("diff", "HEAD", "--fail-if-late").code == 1


def test_a_weekly_window_that_makes_a_baseline_late_is_found(committed):
    dawnline = committed(CHAIN.replace("echo b,", "echo b, uses: [db],"), DB + BASELINE)
    change(dawnline, "a.db", "a.db, maintenance: [sun 02:30-05:30]", "dawnline.yaml")
    reply = dawnline("diff", "HEAD", "--fail-if-late")
    assert reply.code == 1
    assert "maintenance" in reply.out.partition("this change makes it late")[2]


@pytest.mark.slow
def test_the_history_gives_the_forecast_where_there_is_one(committed):
    dawnline = committed("c: {shell: 'true', schedule: daily 02:00}", BASELINE)
    days = [datetime.now(UTC).date() - timedelta(days=back) for back in range(2, 8)]
    rows = "".join(f"c,{day},{day} 02:00,{day} 05:00,succeeded\n" for day in days)
    (dawnline.root / "past.csv").write_text(f"node,scheduled,started,finished,state\n{rows}")
    dawnline.json("import", "history", dawnline.root / "past.csv")
    change(dawnline, "02:00", "04:00")
    found = dawnline.json("diff", "HEAD", "--fail-if-late", code=1)
    (forecast,) = found["forecasts"]
    assert found["has_history"]
    assert (forecast["before"]["status"], forecast["after"]["status"]) == ("safe", "overtime")
    assert len(dawnline.json("versions")) == 1


@pytest.mark.slow
def test_a_state_in_postgres_that_cannot_be_read_does_not_stop_it(committed, monkeypatch):
    dawnline = committed(CHAIN, BASELINE + "database: ${env:STATE_URL}")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"postgresql://etl:Xq7secret@127.0.0.1:{closed.getsockname()[1]}/state"
        monkeypatch.setenv("STATE_URL", url)
        assert dawnline.json("diff", "HEAD")["warnings"] == []  # A fresh clone does not try to connect.
        (dawnline.root / ".dawnline").mkdir()
        (dawnline.root / ".dawnline/database").write_text("${env:STATE_URL}")
        unreachable = dawnline.json("diff", "HEAD")
    monkeypatch.delenv("STATE_URL")
    for found in (unreachable, dawnline.json("diff", "HEAD")):
        (warning,) = found["warnings"]
        assert warning.startswith("the forecast does not use the history")
        assert "Xq7" not in warning
        assert found["forecasts"][0]["verdict"] == "in_time"
