"""Finds a node's code, either in its document or in another file of the export."""

import json
import os
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from dawnline.core.importers.flowspec.documents import Export, SpecDocument
from dawnline.core.importers.flowspec.fields import Fields
from dawnline.core.importers.source_text import source_text, with_lf

_CODE_EXTENSIONS = (
    *(".sql", ".py", ".sh", ".json", ".hql", ".mr", ".pl", ".ipynb", ".scala", ".txt"),
    *(".assign.json", ".branch.json", ".join.json"),
)


class Code(NamedTuple):
    """Holds the code of one node."""

    text: str = ""
    extension: str = ""  # the extension of the file that held the code, if there was one


class CodeFiles:
    """Looks up each node's code, and remembers which files were used."""

    def __init__(self, export: Export) -> None:
        self._documents = {os.path.realpath(document.path) for document in export.documents}
        self.used: set[str] = set()  # the real paths of the files that held some node's code

    def code_of(self, document: SpecDocument, node: Fields, extension: str | None) -> Code:
        """Return the node's code. If `extension` is given, only a file with that extension is used."""
        script = node.part("script")
        content = script.raw.get("content") or script.raw.get("code") or ""
        if not isinstance(content, str):
            return Code(json.dumps(content, indent=2, ensure_ascii=False, default=str), ".json")
        if content.strip():
            return Code(with_lf(script.verbatim("content", "code")).removeprefix("\ufeff"))
        top = Path(os.path.realpath(document.top))
        for path in _candidates(document, node, (extension,) if extension else _CODE_EXTENSIONS):
            real_path = os.path.realpath(path) if os.path.isfile(path) else None
            if real_path and real_path not in self._documents and Path(real_path).is_relative_to(top):
                self.used.add(real_path)
                return Code(source_text(str(path), path.read_bytes), path.suffix)
        return Code()


def _candidates(document: SpecDocument, node: Fields, extensions: tuple[str, ...]) -> Iterator[Path]:
    """Yield the paths at which the different kinds of export keep a node's code, the most likely first."""
    folder = document.path.parent
    script_path = node.part("script").text("path").replace("\\", "/").lstrip("/")
    script_name = PurePosixPath(script_path).name
    name = node.text("name", "id")
    relative_paths = (script_path, script_name, name, f"{name}/{name}", f".{name}")
    stems = [folder / each for each in relative_paths if each.strip("./")]
    if script_name:
        stems.append(document.top / script_path)
    if len(document.spec.parts("nodes")) == 1:
        stems.append(folder / document.stem)
    for stem in stems:
        if stem.suffix in extensions:
            yield stem
        yield from (Path(f"{stem}{extension}") for extension in extensions)
