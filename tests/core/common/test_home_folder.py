from pathlib import Path

from dawnline.core.common.home_folder import expand_home


def test_a_tilde_is_the_home_folder_unless_it_names_an_unknown_user(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert expand_home("~/orders.csv") == tmp_path / "orders.csv"
    assert expand_home("~$orders.csv") == Path("~$orders.csv")
