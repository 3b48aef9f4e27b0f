"""The scratch database is the same whether or not it was opened in advance."""

from contextlib import closing

import pytest

from dawnline.core.tasks.compare.progress import CompareProgress
from dawnline.core.tasks.compare.scratch_database import ScratchDatabase, open_in_advance

SETTINGS = "select current_setting('temp_directory'), current_setting('TimeZone'), dl_numeral('1.50')"


@pytest.mark.parametrize("is_opened_in_advance", [False, True])
def test_each_comparison_has_its_own_tables_folder_and_time_zone(tmp_path, is_opened_in_advance):
    if is_opened_in_advance:
        open_in_advance()
    for zone in ("Asia/Shanghai", "Europe/Berlin"):
        folder = tmp_path / zone
        with closing(ScratchDatabase(folder, tmp_path, zone, CompareProgress())) as scratch:
            scratch.run("create table example (id integer)")
            assert scratch.run(SETTINGS, scratch.new_connection()) == [(str(folder / "spill"), zone, "1.5")]
