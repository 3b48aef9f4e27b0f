import subprocess

import pytest

from tests.commands import PAST
from tests.projects import write_project

FIRST = "a: {shell: echo one >> runs, schedule: daily 01:00}\nb: {after: [a]}"
SECOND = "a: {shell: echo two >> runs, schedule: daily 02:00, timeout: 5m}\nc: {after: [a]}"


@pytest.mark.slow
def test_a_first_deploy_takes_its_message_and_commit_and_a_dry_run_leaves_no_state(shell):
    dawnline = shell(FIRST)
    git = "git init -q && git -c user.name=t -c user.email=t@localhost commit -q --allow-empty -m t"
    commit = subprocess.getoutput(f"cd {dawnline.root} && {git} && git rev-parse HEAD")
    assert dawnline.json("deploy", "--dry-run")["added"] == ["a", "b"]
    assert dawnline("deploy").code == 2
    assert not (dawnline.root / ".dawnline").exists()
    assert dawnline.json("deploy", "--yes", "-m", "hello")["version"] == 1
    (version,) = dawnline.json("versions")
    assert version["message"] == "hello"
    assert version["git_commit"] == commit or "not found" in commit


@pytest.mark.slow
def test_the_preview_says_what_changes(shell):
    dawnline = shell(FIRST)
    dawnline("ls")
    write_project(dawnline.root, SECOND, "pools: {default: 2}")
    lines = [" ".join(line.split()) for line in dawnline("deploy", "--dry-run").out.splitlines()]
    assert lines[2:] == [
        "- b",
        "~ a schedule: daily 01:00 → daily 02:00; task changed; timeout: none → 5m",
        "~ dawnline.yaml pools.default changed",
        "+ a → c (after)",
        "- a → b (after)",
        "",
        "a",
        "--- Command",
        "+++ Command",
        "@@ -1 +1 @@",
        "-echo one >> runs",
        "+echo two >> runs",
    ]
    assert lines[1].startswith("+ c (virtual, daily 00:")


@pytest.mark.slow
def test_a_bad_deploy_changes_nothing_and_an_empty_one_makes_no_version(shell):
    dawnline = shell(FIRST)
    dawnline("ls")
    write_project(dawnline.root, "a: {after: [nobody]}")
    assert dawnline("deploy", "--yes").code == 2
    write_project(dawnline.root, FIRST)
    assert "Nothing differs" in dawnline("deploy", "--yes").out
    assert (len(dawnline.json("versions")), dawnline("ls").err) == (1, "")


@pytest.mark.slow
def test_a_deploy_of_nothing_asks_nothing_on_a_terminal(shell, monkeypatch):
    dawnline = shell(FIRST)
    dawnline("ls")
    assert dawnline("deploy").code == 2
    monkeypatch.setattr("sys.stdin.isatty", lambda: True)
    assert dawnline("deploy").code == 0
    assert len(dawnline.json("versions")) == 1


@pytest.mark.slow
def test_a_rollback_is_a_new_version_with_the_old_texts(shell):
    dawnline = shell("a: {python: job.py}", files={"job.py": "print('one')"})
    dawnline("deploy", "--yes")
    (dawnline.root / "job.py").write_text("print('and two')")
    dawnline("deploy", "--yes")
    assert dawnline("rollback", "9", "--yes").code == 2
    assert dawnline.json("rollback", "1", "--yes")["version"] == 3
    dawnline("run", "--day", PAST)
    assert dawnline("logs", f"a@{PAST}").out == "one\n"
    assert [each["action"] for each in dawnline.json("audit")] == ["deploy", "deploy", "rollback", "run"]


def test_the_preview_names_children_that_lose_their_producer(shell):
    settings = "connections: {w: {type: sqlite, path: w.db}}"
    reader = "r: {sql: {connection: w, text: select * from orders}}"
    dawnline = shell(f"p: {{shell: x, outputs: [shop.orders]}}\n{reader}", settings)
    dawnline("ls")
    write_project(dawnline.root, reader, settings)
    assert dawnline.json("deploy", "--dry-run")["orphans"] == {"r": ["shop.orders"]}


@pytest.mark.slow
def test_a_version_is_marked_as_modified_when_its_files_differ_from_the_commit(shell):
    dawnline = shell(FIRST, files={"scripts/load.sh": "true"})

    def git(*arguments):
        identity = ["-c", "user.name=t", "-c", "user.email=t@localhost"]
        subprocess.run(["git", *identity, *arguments], cwd=dawnline.root, check=True, capture_output=True)

    def deploy_with_slots(slots, *, commit):
        write_project(dawnline.root, FIRST, f"pools: {{default: {slots}}}")
        if commit:
            git("commit", "-m", "edit", "dawnline.yaml")
        dawnline.json("deploy", "--yes")
        return dawnline.json("versions")[-1]["modified"]

    git("init")
    git("add", ".")
    git("commit", "-m", "first")
    assert deploy_with_slots(1, commit=True) is False  # the untracked .dawnline/ does not count
    assert deploy_with_slots(2, commit=False) is True
    assert "(modified)" in dawnline("versions").out.splitlines()[-1]
    assert deploy_with_slots(3, commit=True) is False
    (dawnline.root / "scripts/load.sh").write_text("false")
    assert deploy_with_slots(4, commit=True) is True
    git("checkout", "scripts")
    (dawnline.root / "workflows/untracked.yaml").write_text("nodes: {z: {}}")
    assert deploy_with_slots(5, commit=True) is True
    dawnline.json("rollback", "2", "--yes")
    assert dawnline.json("versions")[-1]["modified"] is True
