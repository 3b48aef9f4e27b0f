import pytest

from dawnline.core.config.loading import load_project


@pytest.fixture
def nodes_of():
    return lambda dawnline: load_project(dawnline.root).nodes


@pytest.fixture
def files_of():
    """Everything under a folder, with the text of each file."""
    return lambda root: {
        str(path.relative_to(root)): path.read_text() if path.is_file() else None for path in root.rglob("*")
    }
