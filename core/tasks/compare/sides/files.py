"""Finds the CSV or Parquet files that a comparison's source or target names."""

import glob
from pathlib import Path

from dawnline.core.common.home_folder import expand_home
from dawnline.core.tasks.compare.columns import CompareError
from dawnline.core.tasks.compare.sides.side import Origin


def files_of(origin: Origin) -> list[Path]:
    """Return the file that has exactly this name, or else the files that match it as a pattern."""
    written = origin.table or ""
    path = origin.root / expand_home(written)
    if path.is_dir():
        raise CompareError(
            f"{written} is a folder; name its files, like {written.rstrip('/')}/*.{origin.file_format}"
        )
    if path.exists():
        return [path]
    pattern = expand_home(origin.file_pattern or written)
    matches = glob.glob(str(pattern), root_dir=origin.root, recursive=True)
    if not matches:
        raise CompareError(f"the file {written} does not exist")
    return [origin.root / name for name in sorted(matches)]
