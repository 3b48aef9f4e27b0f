import json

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


@pytest.fixture
def flowspec(shell, tmp_path):
    """Takes one document, or the files of a folder by their paths."""
    made = []

    def run(export, *, into=None, settings=None, code=0):
        made.append(folder := tmp_path / f"export{len(made)}")
        files = {"flow.json": export} if "kind" in export else export
        for name, content in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(content if isinstance(content, str) else json.dumps(content))
        dawnline = into or shell()
        if settings:
            (dawnline.root / "dawnline.yaml").write_text(settings)
        path = folder / next(iter(files)) if len(files) == 1 else folder
        return dawnline, dawnline.json("import", "flowspec", path, code=code)

    return run
