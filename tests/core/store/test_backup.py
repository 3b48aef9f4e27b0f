import shutil

import pytest

from tests.commands import PAST, is_alive, wait_until

NODES = """
    a: {shell: echo ran >> ran, valid_until: 2025-12-31}
    b: {shell: echo $$ > started; sleep 600, after: [a], valid_until: 2025-12-31}
"""


@pytest.mark.slow
def test_a_backup_of_a_running_night_is_restored_in_another_folder(shell, state_url, tmp_path):
    dawnline, file = shell(NODES, f"database: {state_url or ''}"), tmp_path / "shop.db"
    dawnline.start("run", "--day", PAST)
    pid = int(dawnline.read("started")[0])
    assert dawnline.json("backup", file)["bytes"] == file.stat().st_size
    assert (
        file.stat().st_mode & 0o777,
        sorted(tmp_path.glob("*backup*")),
        sorted(tmp_path.glob("shop.db-*")),
    ) == (0o600, [], [])
    assert "exists already" in dawnline("backup", file).err
    assert "No such file or directory" in dawnline("backup", tmp_path / "gone/shop.db").err

    audit = dawnline.json("audit")
    dawnline.close()
    wait_until(lambda: not is_alive(pid))
    restored = shell(NODES)
    (restored.root / ".dawnline").mkdir(0o700)
    shutil.copy(file, restored.root / ".dawnline/state.db")
    assert restored.states() == {"a": "succeeded", "b": "lost"}
    assert restored.json("audit") == audit
    assert (restored("run", "--day", PAST).code, (restored.root / "ran").exists()) == (1, False)
