"""Runs the commands as `python -m dawnline.tui.cli`."""

from dawnline.tui.cli.main import main

main()
