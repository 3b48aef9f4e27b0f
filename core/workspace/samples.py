"""Copies the projects that come with Dawnline: the starter for `init`, and the shop for `demo`."""

import json
import re
import shutil
from pathlib import Path

from dawnline.core.common.errors import RefusedError
from dawnline.core.config.files import SETTINGS_FILE

SAMPLE = Path(__file__).parents[2] / "sample_data"
_STARTER = SAMPLE / "starter"


def copy_shop(root: Path) -> None:
    unwanted = shutil.ignore_patterns("__pycache__", ".dawnline*", "data", _STARTER.name)
    shutil.copytree(SAMPLE, root, ignore=unwanted, copy_function=shutil.copyfile)


def create_starter(root: Path) -> list[str]:
    """Write the starter project and return its files. No file is overwritten."""
    from dawnline.core.config.schema.files import first_line, schema_texts

    sources = (path for path in _STARTER.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    texts = {str(path.relative_to(_STARTER)): path.read_text("utf-8") for path in sorted(sources)}
    name = re.sub(r"\W+", "_", root.resolve().name).strip("_") or "starter"
    quoted = name if name.isidentifier() else json.dumps(name, ensure_ascii=False)
    texts[SETTINGS_FILE] = texts[SETTINGS_FILE].replace("project: starter", f"project: {quoted}")
    # Each YAML file begins with a line that tells editors where its schema is.
    texts |= {file: f"{first_line(file)}\n{text}" for file, text in texts.items() if file.endswith(".yaml")}
    texts |= schema_texts()
    gitignore_text = texts.pop("gitignore")
    try:
        if existing := [file for file in texts if (root / file).exists()]:
            raise RefusedError(f"{root / existing[0]} already exists; nothing was written")
        if not (root / ".gitignore").exists():
            texts[".gitignore"] = gitignore_text
        for file, text in texts.items():
            (root / file).parent.mkdir(parents=True, exist_ok=True)
            (root / file).write_text(text, "utf-8")
    except OSError as error:
        raise RefusedError(f"cannot write {error.filename}: {error.strerror}") from error
    return sorted(texts)
