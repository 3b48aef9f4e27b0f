"""Gives each process a folder for what dbt writes. That may hold secrets, so it must not be left behind."""

import os
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

_PREFIX = "scratch-"


def scratch_folder(files: str | Path) -> TemporaryDirectory[str]:
    """Return a new folder beside the deployed files. Delete those of processes that were killed."""
    home = Path(files).parent
    for folder in home.glob(f"{_PREFIX}*"):
        try:
            os.kill(int(folder.name.split("-")[1]), 0)
        except OSError:  # The process is gone, or its pid now belongs to another user.
            shutil.rmtree(folder, ignore_errors=True)
    return TemporaryDirectory(prefix=f"{_PREFIX}{os.getpid()}-", dir=home)
