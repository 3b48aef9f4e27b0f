"""The product as users get it: built, and installed elsewhere. Only its dependencies are borrowed."""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from contextlib import closing
from pathlib import Path

import pytest

from tests.terminal import Terminal

CHECKOUT = Path(__file__).parents[1]


def call(*command, cwd=None):
    reply = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    assert reply.returncode == 0, reply.stdout + reply.stderr
    return reply.stdout


def as_wheel(source):
    call(sys.executable, "-m", "build", "--no-isolation", source)  # by way of the source archive
    return next(source.glob("dist/*.whl"))


def as_git_url(source):
    if not (shutil.which("git") or os.environ.get("CI")):
        pytest.skip("git is not installed")
    for step in ("init -q", "add .", "-c user.name=test -c user.email=test@localhost commit -qm test"):
        call("git", *step.split(), cwd=source)
    return f"git+{source.as_uri()}"


@pytest.mark.slow
@pytest.mark.parametrize("package", [as_wheel, as_git_url])
def test_an_installed_copy_runs_a_new_project_and_opens_the_demo(tmp_path, package):
    source, home, project = tmp_path / "source", tmp_path / "venv", tmp_path / "project"
    shutil.copytree(CHECKOUT, source, symlinks=True, ignore=shutil.ignore_patterns(".[!d]*", "tests", "dist"))
    venv.create(home, symlinks=True)
    # A path in a .pth file lends its packages, but not the editable install of this checkout.
    next(home.glob("lib/*/site-packages")).joinpath("borrowed.pth").write_text(sysconfig.get_path("purelib"))
    offline = ("--no-index", "--no-deps", "--no-build-isolation", "--ignore-installed")
    call(home / "bin/python", "-m", "pip", "install", *offline, package(source))
    shutil.rmtree(source)
    project.mkdir()
    call(home / "bin/dawnline", "init", cwd=project)
    assert "3 succeeded" in call(home / "bin/dawnline", "run", "--day", "2025-03-10", cwd=project)
    with closing(Terminal([home / "bin/dawnline", "demo"], tmp_path)) as terminal:
        terminal.expect("fetch_payments")
        terminal.type("q")
        assert terminal.exit_code() == 0
