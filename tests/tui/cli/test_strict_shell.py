"""With `strict_shell`, a task fails at its first failed command."""

import pytest

from dawnline.core.config.loading import load_project
from tests.commands import PAST
from tests.projects import write_project

pytestmark = pytest.mark.slow
STRICT = "strict_shell: true"
PIPE = "pipe: {shell: 'false | cat'}"


def test_a_project_is_strict_unless_a_node_says_otherwise(shell):
    nodes = f"""
        {PIPE}
        lines: {{shell: "# first\\nmissing_command\\ntouch went_on"}}
        long: {{shell: ": {"x" * 40_000}; false | cat; touch went_on"}}
        long_and_good: {{shell: ": {"x" * 40_000}; true | cat"}}
        lenient: {{shell: 'false | cat', strict_shell: false}}
    """
    dawnline = shell(nodes, STRICT)
    dawnline("run", "--day", PAST)
    failed = {node for node, state in dawnline.states().items() if state == "failed"}
    assert failed == {"pipe", "lines", "long"}
    assert not (dawnline.root / "went_on").exists()
    assert "line 2: missing_command" in dawnline("logs", f"lines@{PAST}").out
    assert (dawnline.run("test", "pipe").code, dawnline.run("test", "lenient").code) == (1, 0)


def test_it_is_off_by_default_and_is_deployed_and_rolled_back(shell):
    dawnline = shell(PIPE)
    assert dawnline("run", "--day", "2025-03-01").code == 0
    write_project(dawnline.root, PIPE, STRICT)
    assert "strict_shell: false → true" in dawnline("deploy", "--yes").out
    assert dawnline("run", "--day", "2025-03-02").code == 1
    dawnline.json("rollback", "1", "--yes")
    assert dawnline("run", "--day", "2025-03-03").code == 0


def test_init_turns_it_on_and_an_imported_job_keeps_its_meaning(shell):
    dawnline = shell()
    dawnline("init")
    (dawnline.root / "jobs").write_text("0 2 * * * false | cat\n0 3 * * * ./report.sh; date\n")
    dawnline.json("import", "crontab", dawnline.root / "jobs")
    nodes = load_project(dawnline.root).nodes.values()
    assert len(nodes) == 5
    assert [node.name for node in nodes if node.strict_shell] == ["extract"]
