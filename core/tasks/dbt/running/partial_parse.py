"""Lets dbt reuse its last parse of the same deployed files. dbt checks that the vars and the profile fit."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from dawnline.core.tasks.dbt.call import PARTIAL_PARSE_FILE
from dawnline.core.tasks.dbt.profiles import ProfileMask


def restore_parse(files: Path, target: Path) -> None:
    with suppress(OSError):
        shutil.copyfile(files.with_suffix(".parse"), target / PARTIAL_PARSE_FILE)


def keep_parse(files: Path, target: Path, mask: ProfileMask) -> None:
    with suppress(OSError):
        if not mask.is_in((target / PARTIAL_PARSE_FILE).read_bytes()):
            os.replace(target / PARTIAL_PARSE_FILE, files.with_suffix(".parse"))
