import io
import subprocess
import sys

import pytest

from tests.commands import PAST


@pytest.fixture
def crontab(shell, tmp_path, monkeypatch):
    monkeypatch.setenv("TZ", "UTC")
    monkeypatch.setenv("HOME", str(tmp_path))

    def run(text, *options, into=None, code=0):
        (tmp_path / "jobs.txt").write_bytes(text.encode())
        dawnline = into or shell()
        return dawnline, dawnline.json("import", "crontab", tmp_path / "jobs.txt", *options, code=code)

    return run


@pytest.mark.slow
def test_text_that_looks_like_a_result_stays_text(crontab):
    dawnline, _ = crontab(
        "SHELL=/bin/bash\nX=${result:a:b}\n0 2 * * * result=abcd; echo ${result:1:2} $X '${result:a:b}'\n"
    )
    (node,) = dawnline.json("nodes")
    assert "bc ${result:a:b} ${result:a:b}\n" in dawnline("test", node["name"]).out


def test_the_workflow_reads_as_if_written_by_hand(crontab):
    dawnline, answer = crontab(
        "PATH=/opt/bin:/bin\n# m h dom mon dow command\n# Nightly\n# backup\n30 2 * * * /opt/backup.sh -v\n"
        "# 0 1 * * * /opt/old.sh\n*/15 * * * * cd /srv && nice python3 poll.py >>log 2>&1\n"
    )
    lines = (dawnline.root / "workflows/jobs.yaml").read_text().splitlines()
    assert (answer["nodes"], answer["warnings"]) == (["backup", "poll"], [])
    assert [line.partition("  # imported")[0] for line in lines[2:]] == [
        *("defaults:", "  catchup: none", "  env: {PATH: /opt/bin:/bin}", "", "nodes:", "  backup:"),
        *("    description: Nightly backup", "    schedule: daily 02:30", "    shell: |"),
        *("      cd ~ || exit", "      /opt/backup.sh -v", "", "  poll:", "    schedule: every 15m"),
        *("    shell: |", "      cd ~ || exit", "      cd /srv && nice python3 poll.py >>log 2>&1"),
    ]


def test_cron_tz_gets_a_warning_where_ignoring_it_would_change_the_times(crontab):
    _, answer = crontab("CRON_TZ=UTC\n@daily ./a\nCRON_TZ=Asia/Tokyo\n@daily ./b\n@daily ./c\n")
    (warning,) = answer["warnings"]
    assert "jobs.txt:3: the jobs below are scheduled in Asia/Tokyo" in warning
    assert "Debian and Ubuntu ignores CRON_TZ" in warning
    assert crontab("CRON_TZ=Asia/Tokyo\n@daily ./b\n", "--timezone", "Asia/Tokyo")[1]["warnings"] == []


@pytest.mark.slow
def test_variables_are_text_and_hold_only_for_later_lines(crontab, tmp_path):
    values = [
        "  two  words ",
        "${HOME} $HOME $[1+1] $${x} ${env:HOME}",
        "$bizdate",
        "a # b",
        "it's",
        "",
        "“x”",
    ]
    settings = "".join(f'V{n} = "{value}"\n' for n, value in enumerate(values))
    show = "printenv " + " ".join(f"V{n}" for n in range(len(values)))
    dawnline, _ = crontab(
        f"@daily echo ${{V0:-unset}} $((1+1)) '${{env:X}} $${{y}}' >early\n{settings}@daily {show} >late"
    )
    dawnline.json("run", "--day", PAST)
    assert (tmp_path / "early").read_text() == "unset 2 ${env:X} $${y}\n"
    assert (tmp_path / "late").read_text().splitlines() == values


def test_a_percent_sign_starts_standard_input_unless_it_is_escaped(crontab, tmp_path):
    dawnline, _ = crontab(r"@daily echo 5\% >a; cat >b # why%$HOME 9\%%%INPUT\n" + "\n")
    dawnline.json("run", "--day", PAST)
    assert [(tmp_path / name).read_text() for name in "ab"] == ["5%\n", "$HOME 9%\n\nINPUT\\n\n"]


def test_a_date_format_that_cron_cuts_short_gets_a_warning(crontab):
    assert "first %" in crontab("@daily tar czf /b/$(date +%F).tgz /srv\n")[1]["warnings"][0]


@pytest.mark.slow
def test_home_and_shell_lines_say_where_and_how_a_command_runs(crontab, tmp_path):
    (tmp_path / "else where").mkdir()
    dawnline, _ = crontab(
        f"HOME={tmp_path}/else where\nSHELL={sys.executable}\n@daily open('made', 'w').close()\n"
    )
    dawnline.json("run", "--day", PAST)
    assert (tmp_path / "else where/made").exists()


@pytest.mark.slow
def test_a_command_that_bash_reads_differently_runs_under_crons_shell(crontab, tmp_path, nodes_of):
    command = r'echo "$0" {a,b} "x\ty"'
    dawnline, _ = crontab(
        f"@daily {command} >a\n@daily ./plain >log 2>&1 || :\nSHELL=/bin/bash\n@daily {command} >b"
    )
    dawnline.json("run", "--day", PAST)
    assert (tmp_path / "a").read_bytes() == subprocess.check_output(["/bin/sh", "-c", command])
    assert (tmp_path / "b").read_text().endswith(" a b x\\ty\n")
    assert "/bin/sh" not in nodes_of(dawnline)["plain"].task.command


@pytest.mark.slow
def test_a_secret_stays_text_in_another_shell_and_in_standard_input(crontab, tmp_path, monkeypatch):
    dawnline, _ = crontab(
        "@daily printf '\\%s ' $0 '--token=one' >a\n@daily cat >b%$HOME `x` ${y}%password=two"
    )
    for name in ("TOKEN", "PASSWORD"):
        monkeypatch.setenv(name, "it's; $x")
    dawnline.json("run", "--day", PAST)
    assert (tmp_path / "a").read_text() == "/bin/sh --token=it's; $x "
    assert (tmp_path / "b").read_text() == "$HOME `x` ${y}\npassword=it's; $x\n"


def test_jobs_are_in_the_machines_zone_until_cron_tz_names_another(crontab, shell, monkeypatch, nodes_of):
    monkeypatch.setenv("TZ", ":Europe/Berlin")
    text = "@daily ./a\nCRON_TZ=Asia/Tokyo\n@daily ./b\nCRON_TZ=\nTZ=UTC\n@daily ./c\n"
    dawnline, _ = crontab(text, into=shell("old:"))
    zones = {name: node.timezone for name, node in nodes_of(dawnline).items()}
    assert zones == {"old": "UTC", "a": "Europe/Berlin", "b": "Asia/Tokyo", "c": "Europe/Berlin"}


def test_what_has_no_time_is_kept_as_a_manual_node(crontab, nodes_of):
    dawnline, answer = crontab("@reboot ./boot\n0 0 31 2 * ./never\n")
    assert [(node.schedule.manual, node.paused) for node in nodes_of(dawnline).values()] == [
        (True, True),
        (True, False),
    ]
    assert len(answer["warnings"]) == 2


@pytest.mark.parametrize(
    ("rests", "options", "owners", "is_guess"),
    [
        (["root cd / && run-parts /etc/cron.daily", "etl load"], [], ["root", "etl"], False),
        (["someone /opt/load"], [], ["someone"], True),
        (["php /srv/cron.php", "echo hello"], [], [None, None], False),
        (["mytool --all"], [], [None], False),
        (["mytool nightly"], [], [None], True),
        (["mytool nightly"], ["--system"], ["mytool"], False),
        (["root /srv"], ["--user"], [None], False),
    ],
)
def test_a_user_column_is_told_from_a_command(crontab, nodes_of, rests, options, owners, is_guess):
    dawnline, answer = crontab("".join(f"0 1 * * * {rest}\n" for rest in rests), *options)
    warnings = " ".join(answer["warnings"])
    assert [node.owner for node in nodes_of(dawnline).values()] == owners
    assert ("engine's user" in warnings, "sixth field" in warnings) == (any(owners), is_guess)


@pytest.mark.parametrize(
    "text",
    [
        "DB_PASSWORD='hunter2!'\n@daily ./a",
        "MYSQL_PWD=hunter2\n# uses hunter2\n@daily ./a hunter2",
        "DATABASE_URL=postgres://etl:hunter2@db/shop\n@daily ./a",
        "# the password is hunter2\nAPI_TOKEN=x1\n# password: hunter2\n@daily ./a",
        "@daily PGPASSWORD=hunter2 pg_dump shop",
        "@daily mysqldump -u root -phunter2 shop",
        "@daily ./a --api-key 'hunter2' -v",
        "@daily curl -H 'Authorization: Bearer hunter2' -u me:hunter2 'http://localhost/?a=b&token=hunter2'",
    ],
)
def test_a_secret_is_neither_written_nor_shown(crontab, files_of, text):
    dawnline, answer = crontab(text)
    written = str(files_of(dawnline.root))
    assert "hunter2" not in written + str(answer)
    assert "${env:" in written
    assert "where the engine runs" in str(answer)


def test_what_only_sounds_like_a_secret_is_kept(crontab):
    text = "KEY=value\nPASSWORD_FILE=pw.txt\nSSH_KEY=/home/me/.ssh/id_rsa\nBYPASS=cache\nUSE_TOKEN=1\n"
    text += '@daily mkdir -pv a; sort --key=2 a; ./a --password="$PW" --token=$(cat t); mysql -p shop\n'
    assert crontab(text)[1]["warnings"] == []


@pytest.mark.slow
def test_a_task_gets_its_secret_from_the_engines_environment(crontab, tmp_path, monkeypatch):
    dawnline, _ = crontab("TOKEN=one\n@daily echo $TOKEN >a\nTOKEN=two\n@daily echo $TOKEN '--secret=x' >b\n")
    for name in ("TOKEN", "TOKEN_2", "SECRET"):
        monkeypatch.setenv(name, name.lower())
    dawnline.json("run", "--day", PAST)
    assert [(tmp_path / name).read_text() for name in "ab"] == ["token\n", "token_2 --secret=secret\n"]


def test_every_bad_line_is_listed_and_nothing_is_written(crontab, files_of):
    text = "@daily ./ok\n61 * * * * a\n0 22-2 * * * a\n@dayly a\nCRON_TZ=Mars/Base\nhunter2\n0 0 0 * * ? a\n"
    dawnline, answer = crontab(text + "*/0 * * * * a\n0 0 * * *\n", code=2)
    assert [mistake["line"] for mistake in answer["mistakes"]] == [2, 3, 4, 5, 6, 7, 8, 9]
    assert ("hunter2" in answer["error"], files_of(dawnline.root)) == (False, {})


def test_importing_again_adds_only_the_new_jobs_even_after_edits(crontab):
    dawnline, first = crontab("@daily ./a\n@daily ./a\n")
    file = dawnline.root / "workflows/jobs.yaml"
    file.write_text(edited := file.read_text().replace("./a", "./better").replace("a_2:", "renamed:"))
    _, second = crontab("@daily ./a\n@daily ./a\n@hourly ./b\n", into=dawnline)
    assert (first["nodes"], second["nodes"], file.read_text()) == (["a", "a_2"], ["b"], edited)
    assert second["warnings"] == [
        "left out, since the project has them from an earlier import: 'a', 'renamed'"
    ]


@pytest.mark.parametrize(
    ("text", "is_paused"),
    [
        ("0 2 * * * ./a -v", True),
        ("0 1 * * * ./a -q", True),
        ("LANG=C\n0 1 * * * ./a -v", True),
        ("0 2 * * * ./a -v\n0 1 * * * ./a -v", False),
        ("0 2 * * * ./a --other", False),
    ],
)
def test_a_job_that_changed_in_the_crontab_does_not_run_twice(crontab, nodes_of, text, is_paused):
    dawnline, _ = crontab("0 1 * * * ./a -v")
    _, answer = crontab(text, into=dawnline)
    assert {name: node.paused for name, node in nodes_of(dawnline).items()} == {"a": False, "a_2": is_paused}
    assert ("a changed 'a'" in str(answer["warnings"])) == is_paused
    assert crontab(text, into=dawnline)[1]["nodes"] == []


def test_a_new_job_with_a_secret_does_not_make_the_others_look_changed(crontab):
    dawnline, _ = crontab("@daily ./a --token=one")
    assert crontab("@daily ./b --token=two\n@daily ./a --token=one", into=dawnline)[1]["nodes"] == ["b"]


def test_a_name_that_the_project_has_is_numbered_with_a_warning(crontab, shell):
    _, answer = crontab("@daily ./backup.sh\n", into=shell("Backup: {shell: x}"))
    assert (answer["nodes"], "already has 'Backup'" in answer["warnings"][0]) == (["backup_2"], True)


def test_a_file_saved_on_windows_gives_the_same_files(crontab, files_of):
    text = "A=b\n# 备份\n0 1 * * * ./a\n"
    clean, saved = (crontab(each)[0] for each in (text, "\ufeff" + text.replace("\n", " \t\r\n")))
    assert files_of(clean.root / "workflows") == files_of(saved.root / "workflows")


def test_a_dash_reads_standard_input_into_a_new_folder(shell, monkeypatch):
    dawnline = shell()
    dawnline.root /= "new/project"
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"@daily ./a")))
    assert "workflows/crontab.yaml" in dawnline("import", "crontab", "-").out
    assert dawnline.json("validate")["nodes"] == 1


def test_new_files_name_their_schema_and_one_that_is_there_is_kept(crontab, shell):
    dawnline = shell()
    (dawnline.root / ".schemas").mkdir()
    (kept := dawnline.root / ".schemas/dawnline-project.json").write_text("{}")
    crontab("@daily ./a\n", into=dawnline)
    for file in (dawnline.root / "dawnline.yaml", dawnline.root / "workflows/jobs.yaml"):
        line = file.read_text().splitlines()[0]
        assert (file.parent / line.removeprefix("# yaml-language-server: $schema=")).is_file()
    assert kept.read_text() == "{}"
