"""Expands `~` in the paths that people write."""

import os
from pathlib import Path


def expand_home(path: str | Path) -> Path:
    """Replace a leading `~` or `~user`. If there is no such user, `Path.expanduser` would raise an error."""
    return Path(os.path.expanduser(path))
