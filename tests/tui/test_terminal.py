import pytest
from textual.drivers.linux_driver import LinuxDriver

from dawnline.core.common.errors import DawnlineError
from dawnline.tui.console.launch import open_console
from dawnline.tui.console.terminal import check_textual_version


@pytest.mark.parametrize("name", ["run_input_thread", "_sigtstp_application", "_sigcont_application"])
def test_the_console_refuses_a_textual_without_a_method_that_it_overrides(monkeypatch, name):
    check_textual_version()
    monkeypatch.delattr(LinuxDriver, name)
    with pytest.raises(DawnlineError, match=f"has no LinuxDriver.{name}"):
        open_console(None)
