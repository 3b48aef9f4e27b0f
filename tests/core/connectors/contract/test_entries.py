"""The suite covers every connector that runs SQL."""

import re
from pathlib import Path

from dawnline.core.interfaces.connector import CONNECTORS
from tests.core.connectors.contract.entry import all_entries


def test_every_connector_that_runs_sql_has_an_entry():
    assert set(all_entries()) == {name for name in CONNECTORS.built_in_names() if CONNECTORS[name].runs_sql}


def test_an_entry_skips_only_real_cases_and_says_why():
    source = "".join(file.read_text() for file in Path(__file__).parent.glob("test_*.py"))
    cases = set(re.findall(r"^def (test_\w+)", source, re.MULTILINE))
    for type, entry in all_entries().items():
        assert set(entry.skips) <= cases, type
        assert all(entry.skips.values()), type
        assert all((entry.driver, entry.product, entry.edge_values, entry.slow_query)), type
