"""The recipes for Airflow's users do what their page says."""

import pytest

from tests.commands import PAST
from tests.docs.manual import blocks_of

pytestmark = pytest.mark.slow


@pytest.fixture
def recipe(shell):
    def project_with(node):
        (text,) = [block.text for block in blocks_of("yaml") if f"  {node}:\n" in block.text]
        dawnline = shell()
        (dawnline.root / "workflows").mkdir()
        (dawnline.root / "dawnline.yaml").write_text("project: shop\n")
        (dawnline.root / "workflows/recipe.yaml").write_text(text)
        return dawnline

    return project_with


@pytest.mark.parametrize(
    ("instance", "log", "skipped", "code"),
    [
        ("report_count", "There are 42 orders.", set(), 0),
        ("announce", "The load is done.", {"load_changes"}, 0),
        ("look_for_files", "", {"has_files", "load_files"}, 0),
        ("report_failure", "The export has failed.", set(), 1),
    ],
)
def test_a_recipe_runs_and_skips_the_right_nodes(recipe, instance, log, skipped, code):
    dawnline = recipe(instance)
    done = dawnline.json("run", "--day", PAST, code=code)
    assert {each["node"] for each in done if each["dry_run"]} == skipped
    assert log in dawnline("logs", f"{instance}@{PAST}").out
    assert not (dawnline.root / "scratch").exists()


def test_the_second_loop_runs_over_the_results_of_the_first(recipe):
    dawnline = recipe("upload_file")
    dawnline.json("run", "--day", PAST)
    items = dawnline.json("show", f"upload_file@{PAST}")["items"]
    assert [each["item"] for each in items] == ["eu.csv", "us.csv", "apac.csv"]


def test_a_trigger_sets_the_parameter(recipe):
    dawnline = recipe("resend_invoice")
    dawnline.json("deploy", "--yes")
    run = dawnline.json("trigger", "resend_invoice", "--param", "invoice=1042", "--wait")
    assert "Sending invoice 1042." in dawnline("logs", run["instances"][0]).out
