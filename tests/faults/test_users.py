"""Who can read and operate a project's state, tried as real Unix users."""

import os
import subprocess
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import pytest

from tests.commands import PAST, wait_until
from tests.faults.accounts import Accounts
from tests.faults.mishaps import A, B
from tests.projects import write_project
from tests.terminal import Terminal

pytestmark = pytest.mark.skipif(os.getuid() != 0, reason="only root can act as other users")

NODES = """
    a: {shell: id -u, valid_until: 2025-12-31}
    b:
      compare: {source: {file: rows.csv}, target: {file: rows.csv}, rows: {key: [id]}}
      valid_until: 2025-12-31
"""


@pytest.fixture(scope="module")
def place():
    with TemporaryDirectory(prefix="dawnline-users-") as folder:
        os.chmod(folder, 0o755)
        yield Path(folder)


@pytest.fixture(scope="module")
def accounts(place):
    return Accounts(place)


@pytest.fixture
def people(place, accounts):
    """Call it for the owner's, a teammate's and an outsider's shells in a new project."""
    with ExitStack() as shells:

        def make(settings, umask):
            root = write_project(Path(mkdtemp(dir=place)), NODES, settings, {"rows.csv": "id\n1\n"})
            subprocess.run(["chmod", "-R", "a+rX", root], check=True)
            os.chown(root, accounts.owner, accounts.owner)
            users = accounts.owner, accounts.teammate, accounts.outsider
            return [shells.enter_context(closing(accounts.shell(user, root, umask))) for user in users]

        yield make


def may(accounts, user, access, state):
    """The files in it that the user can read or write, as the kernel says when they are named."""
    files = [str(path) for path in state.rglob("*") if not path.is_dir()]
    script = f'for file; do if [ -{access[0]} "$file" ]; then echo "$file"; fi; done'
    found = subprocess.check_output(["sh", "-c", script, "sh", *files], text=True, **accounts.options(user))
    return {os.path.relpath(file, state) for file in found.splitlines()}


def set_group(owner, group):
    write_project(owner.root, NODES, f"state_group: {group}" if group else "")
    assert owner.run("deploy", "--yes").code == 0


def is_refused(person):
    reply = person.run("ls")
    return (reply.code, "is private to its owner; `state_group` shares it" in reply.err) == (3, True)


@pytest.mark.slow
def test_state_is_private_whatever_the_umask_until_it_is_shared_and_again_after(accounts, people):
    owner, teammate, _ = people("", umask=0)
    state = owner.root / ".dawnline"
    owner.serve()
    assert owner.run("run", "--day", PAST).code == 0
    assert owner.run("backup", backup := owner.root / "backup.db").code == 0
    assert backup.stat().st_mode & 0o777 == 0o600
    assert not may(accounts, accounts.teammate, "read", state)
    assert is_refused(teammate)

    set_group(owner, accounts.group.gr_name)
    wait_until(lambda: may(accounts, accounts.teammate, "read", state))
    assert teammate.run("logs", A).out == f"{accounts.owner}\n"
    writable = may(accounts, accounts.teammate, "write", state)
    assert writable == {"state.db", "state.db-wal", "state.db-shm", "doorbell"}

    set_group(owner, "no_such_group")
    wait_until(lambda: (state / "engine.log").exists())
    assert not may(accounts, accounts.teammate, "read", state)
    assert (state / "engine.log").stat().st_mode & 0o777 == 0o600


@pytest.mark.slow
def test_a_teammate_looks_and_operates_by_name_but_never_leads_or_locks_the_owner_out(accounts, people):
    owner, teammate, outsider = people(f"state_group: {accounts.group.gr_name}", umask=0o077)
    state = owner.root / ".dawnline"
    serve = owner.serve()
    assert teammate.run("run", "--day", PAST).code == 0
    assert teammate.run("logs", A).out == f"{accounts.owner}\n"
    assert [teammate.run(command, B).code for command in ("why", "report")] == [0, 0]
    assert owner.json("audit")[-1]["user"] == f"uid {accounts.teammate}"
    assert not may(accounts, accounts.outsider, "read", state)
    assert is_refused(outsider)

    serve.terminate()
    serve.wait()
    for command in (["serve"], ["rerun", A, "--yes"]):
        refused = teammate.run(*command)
        assert (refused.code, "only the owner" in refused.err) == (3, True), refused
        assert "States may be out of date: no engine is alive" in refused.err

    line = [*accounts.command(), "-C", str(owner.root)]
    options = accounts.options(accounts.teammate, umask=0o077)
    with closing(Terminal(line, owner.root, controlling=False, **options)) as console:
        console.expect("NO ENGINE")
    assert (state / "state.db-shm").stat().st_uid == accounts.teammate  # left by the killed console
    set_group(owner, None)
    assert is_refused(teammate)
    assert not may(accounts, accounts.teammate, "read", state)
    assert owner.run("show", A, "--json").json["attempts"] == 1
