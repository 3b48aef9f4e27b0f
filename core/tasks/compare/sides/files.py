"""Finding a side's file."""

import glob
from pathlib import Path

from dawnline.core.tasks.compare.columns import CompareError
from dawnline.core.tasks.compare.sides.side import Origin


def files_of(origin: Origin) -> list[Path]:
    """The one of that very name, or else those that it matches as a pattern."""
    written = origin.table or ""
    path = origin.root / Path(written).expanduser()
    if path.is_dir():
        raise CompareError(
            f"{written} is a folder; name its files, like {written.rstrip('/')}/*.{origin.type}"
        )
    if path.exists():
        return [path]
    matches = glob.glob(str(Path(written).expanduser()), root_dir=origin.root, recursive=True)
    if not matches:
        raise CompareError(f"the file {written} does not exist")
    return [origin.root / name for name in sorted(matches)]
