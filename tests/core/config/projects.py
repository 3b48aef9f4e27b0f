"""Small projects, written to disk and read back."""

import pytest

from dawnline.core.common.errors import ProjectError
from dawnline.core.config.loading import load_project

SETTINGS = """\
project: shop
variables: {region: eu}
pools: {exports: 2}
connections:
  warehouse: {type: duckdb, path: data/warehouse.duckdb}
  ledger: {type: sqlite, path: data/ledger.db}
calendars:
  trading: {weekdays: [mon-fri], except: [2026-12-25], also: [2026-12-27]}
"""


def load(root, workflow="", settings=SETTINGS):
    (root / "workflows").mkdir(exist_ok=True)
    for file, text in (("dawnline.yaml", settings), ("workflows/sales.yaml", workflow)):
        (root / file).write_bytes(text if isinstance(text, bytes) else text.encode())
    return load_project(root)


def nodes(*lines):
    """A workflow whose first node is on line 2."""
    return "nodes:\n" + "".join(f"  {line}\n" for line in lines)


def mistakes(root, workflow="", settings=SETTINGS):
    with pytest.raises(ProjectError) as failure:
        load(root, workflow, settings)
    return [str(mistake) for mistake in failure.value.mistakes]
