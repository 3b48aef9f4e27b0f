"""`init --dbt` writes the files for an existing dbt project, and never starts dbt."""

import pytest
import yaml

SCRIPT = "#!/opt/env/bin/python3\nfrom dbt.cli.main import cli\n"
SHIM = '#!/bin/sh\nexec pyenv exec dbt "$@"\n'


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)
    return path


def dbt_keys(dawnline):
    return yaml.safe_load((dawnline.root / "workflows/sales.yaml").read_text())["dbt"]


@pytest.fixture
def dawnline(shell, monkeypatch, tmp_path):
    made = shell()
    monkeypatch.chdir(made.root)
    monkeypatch.setenv("PATH", f"{tmp_path}/shims:{tmp_path}/bin")
    return made


@pytest.mark.parametrize("folder", [".", "analytics", "../my models: #1"])
def test_the_workflow_names_the_project_and_its_own_dbt(dawnline, folder):
    write(dawnline.root / folder / "dbt_project.yml", "name: sales")
    write(dawnline.root / folder / ".venv/bin/dbt", SCRIPT)
    reply = dawnline.json("init", "--dbt", folder)
    executable = f"{folder}/.venv/bin/dbt".removeprefix("./")
    assert (reply["executable"], reply["warnings"]) == (executable, [])
    assert {"dawnline.yaml", "workflows/sales.yaml", ".gitignore"} <= set(reply["files"])
    assert dbt_keys(dawnline) == {"project": folder, "executable": executable}


def test_it_prefers_a_virtual_environment_then_the_real_script_then_a_shim(dawnline, tmp_path):
    write(dawnline.root / "analytics/dbt_project.yml", "name: sales")

    def found():
        (dawnline.root / "workflows/sales.yaml").unlink(missing_ok=True)
        reply = dawnline.json("init", "--dbt", "analytics")
        assert any("no dbt was found" in each for each in reply["warnings"]) == (not reply["executable"])
        return reply["executable"], dbt_keys(dawnline).get("executable")

    assert found() == (None, None)
    write(tmp_path / "shims/dbt", SHIM)
    assert found() == ("dbt", None)
    real = str(write(tmp_path / "bin/dbt", SCRIPT))
    assert found() == (real, real)
    write(dawnline.root / ".venv/bin/dbt", SCRIPT)
    assert found() == (".venv/bin/dbt", ".venv/bin/dbt")


def test_an_existing_project_gets_only_the_workflow_and_nothing_is_overwritten(dawnline):
    settings = write(dawnline.root / "dawnline.yaml", "project: mine")
    write(dawnline.root / "dbt_project.yml", "name: sales")
    assert dawnline.json("init", "--dbt", ".")["files"] == ["workflows/sales.yaml"]
    mine = write(dawnline.root / "workflows/sales.yaml", "mine")
    again = dawnline("init", "--dbt", ".")
    assert (again.code, mine.read_text(), settings.read_text()) == (3, "mine", "project: mine")
    assert "sales.yaml already exists" in again.err


def test_an_existing_gitignore_is_kept_with_a_warning(dawnline):
    ignored = write(dawnline.root / ".gitignore", "target/\n")
    write(dawnline.root / "dbt_project.yml", "name: sales")
    reply = dawnline("init", "--dbt", ".")
    assert ignored.read_text() == "target/\n"
    assert "add the line .dawnline/ to your .gitignore" in reply.err
    assert "dawnline validate" in reply.out


@pytest.mark.parametrize(
    ("folder", "cause"),
    [
        ("nowhere", "there is no dbt_project.yml in nowhere"),
        (".", "did you mean analytics?"),
        ("analytics", "analytics/dbt_project.yml:2: bad YAML"),
    ],
)
def test_a_wrong_folder_is_an_error_and_nothing_is_written(dawnline, folder, cause):
    write(dawnline.root / "analytics/dbt_project.yml", "name: a\nb: c: d\n")
    reply = dawnline("init", "--dbt", folder)
    assert (reply.code, [path.name for path in dawnline.root.iterdir()]) == (2, ["analytics"])
    assert cause in reply.err
