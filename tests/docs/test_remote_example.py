"""The first example of the page on remote tasks, on a real sshd and in a real container."""

import os

import pytest

from tests.commands import PAST
from tests.docs.manual import DOCS, blocks_of
from tests.hosted_tasks import log_of
from tests.servers.podman import FULL_IMAGE, PYTHON_MOUNT
from tests.servers.running import HOST


@pytest.mark.slow
def test_the_example_runs_as_it_is_written(shell, ssh_host, home, podman, monkeypatch):
    """Only `/srv/etl` is replaced. The settings of ssh and podman lead its other names to our servers."""
    (home / ".ssh/known_hosts").write_text((ssh_host.home / "known_hosts").read_text())
    (home / ".ssh/config").write_text(
        f"Host etl1.example.com\n HostName {HOST}\n Port {ssh_host.port}\n IdentityFile {ssh_host.home}/id\n"
    )
    podman("tag", FULL_IMAGE, "localhost/etl:7")
    usual = (podman.folder / "containers.conf").read_text()
    with_python = usual.replace("[containers]", f'[containers]\nvolumes = ["{PYTHON_MOUNT}"]')
    (home / "containers.conf").write_text(with_python)
    monkeypatch.setenv("CONTAINERS_CONF", str(home / "containers.conf"))
    extract = ssh_host.directory / "extract.sh"
    extract.write_text('#!/bin/sh\necho "extracted $1"\n')
    extract.chmod(0o755)

    settings, workflow, *_ = blocks_of("yaml", pages=[DOCS / "remote-tasks.md"])
    user = shell()
    for folder in ("workflows", "scripts", "data"):
        (user.root / folder).mkdir()
    (user.root / "dawnline.yaml").write_text(settings.text.replace("/srv/etl", str(ssh_host.directory)))
    (user.root / "workflows/daily.yaml").write_text(workflow.text)
    (user.root / "scripts/score.py").write_text("print('scored', file=open('/data/scores', 'a'))")

    assert len(user.json("connections", "--test")) == 2
    assert user.run("test", "extract", "--day", PAST).out == "extracted 20250309\n"
    assert user.run("test", "score").code == 0
    assert user.run("run", "--day", PAST).code == 0
    assert log_of(user, "extract") == "extracted 20250309\n"
    assert user.read("data/scores") == ["scored", "scored"]
    assert podman.containers() == []
    assert sorted(os.listdir(user.root)) == [".dawnline", "data", "dawnline.yaml", "scripts", "workflows"]
