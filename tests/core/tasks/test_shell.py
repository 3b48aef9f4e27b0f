import subprocess
import sys

import pytest

from dawnline.core.common.errors import DawnlineError
from dawnline.core.tasks.command import command_for
from dawnline.core.tasks.shell.definition import ShellTask
from dawnline.core.tasks.sql.definition import SqlTask
from tests.core.tasks.attempts import job_of, run

AWKWARD = 'it\'s "a" $(touch ran) `touch ran`; * ${HOME} 上海\nnext'


def test_params_are_arguments_in_the_order_declared(tmp_path):
    job = job_of(tmp_path, ShellTask('printf "[%s]" "$@"'), params={"z": "last day", "a": "", "m": "3"})
    assert run(job) == (0, "[last day][][3]")


def test_a_value_is_never_read_as_shell(tmp_path):
    job = job_of(tmp_path, ShellTask('printf "%s|%s" "$1" "${note}"'), params={"note": AWKWARD})
    assert run(job) == (0, f"{AWKWARD}|{AWKWARD}")
    assert not (tmp_path / "ran").exists()


def test_the_environment_says_which_attempt_this_is(tmp_path):
    task = ShellTask(
        "echo $DAWNLINE_NODE $DAWNLINE_INSTANCE $DAWNLINE_ATTEMPT $DAWNLINE_PYTHON $bizdate $OUT"
    )
    job = job_of(tmp_path, task, env={"OUT": "out/$[yyyy-mm-dd]", "DAWNLINE_ATTEMPT": "9"})
    assert run(job) == (0, f"load load@2026-03-01T02:00 2 {sys.executable} 20260228 out/2026-03-01\n")


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ('echo "${env:TOKEN}"', "{}"),
        ("echo 'Bearer ${env:TOKEN}!'", "Bearer {}!"),
        ("echo \"it's ${env:TOKEN}, isn't it\"", "it's {}, isn't it"),
        ("# don't\necho \"${env:TOKEN}\" # won't", "{}"),
        ("cat <<END\npassword '${env:TOKEN}'\nEND", "password '{}'"),
        ("cat <<< '${env:TOKEN}'", "{}"),
        ('echo "$1"', "key={}"),
    ],
)
def test_a_reference_is_expanded_by_the_shell_and_not_pasted(tmp_path, monkeypatch, command, expected):
    monkeypatch.setenv("TOKEN", AWKWARD)
    job = job_of(tmp_path, ShellTask(command), params={"key": "key=${env:TOKEN}"})
    assert "touch" not in command_for(job, tmp_path / "scratch").script
    assert run(job) == (0, expected.format(AWKWARD) + "\n")


def test_the_escape_gives_a_literal_brace_and_a_lone_double_dollar_stays(tmp_path):
    job = job_of(tmp_path, ShellTask("echo '$${env:UNSET} $$' $${bizdate} $1"), params={"a": "$${b}"})
    assert run(job) == (0, "${env:UNSET} $$ 20260228 ${b}\n")


@pytest.mark.parametrize(
    "keys",
    [
        {"task": ShellTask("echo ${env:UNSET} | cat")},
        {"task": ShellTask("true"), "params": {"a": "${env:UNSET}"}},
        {"task": ShellTask("true"), "env": {"A": "${env:UNSET}"}},
    ],
)
def test_an_unset_variable_stops_the_task_from_starting(tmp_path, keys):
    with pytest.raises(DawnlineError, match="UNSET is not set"):
        command_for(job_of(tmp_path, **keys), tmp_path / "scratch")


def test_a_task_on_an_unknown_connection_cannot_start(tmp_path):
    with pytest.raises(DawnlineError, match="no connection named crm"):
        command_for(job_of(tmp_path, SqlTask("crm", "select 1")), tmp_path / "scratch")


def test_building_commands_imports_no_driver():
    code = "import sys, dawnline.core.tasks.command; print({'duckdb', 'sqlite3'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
