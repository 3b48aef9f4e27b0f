"""The example of results, conditions and loops runs as its page says, with real processes."""

from contextlib import closing

import pytest

from tests.commands import Shell
from tests.docs.manual import DOCS, blocks_of
from tests.docs.reader import Reader, steps_of

PAGE = DOCS / "flow.md"


@pytest.mark.slow
def test_with_one_bad_region_the_cleanup_runs_the_join_waits_and_a_rerun_repeats_only_that_region(tmp_path):
    reader = Reader(tmp_path)
    (example,) = blocks_of("yaml", pages=[PAGE])
    (reader.folder / "dawnline.yaml").write_text("project: shop\n")
    (reader.folder / "workflows").mkdir()
    (reader.folder / "workflows/regions.yaml").write_text(example.text)
    first, *others = steps_of(PAGE)

    with closing(Shell(reader.folder)) as dawnline:
        reader.follow(*first)
        assert not (reader.folder / "staging").exists()
        assert dawnline.states("2026-03-01")["publish"] == "waiting"
        for step in others:
            reader.follow(*step)
        assert set(dawnline.states("2026-03-01").values()) == {"succeeded"}
        items = dawnline.json("show", "export@2026-03-01")["items"]

    assert [(each["item"], each["attempts"]) for each in items] == [("eu", 1), ("us", 2), ("apac", 1)]
