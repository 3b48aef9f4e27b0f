"""A node's code: in its document, or in a file of the export."""

import json
import os
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from dawnline.core.project.importers.flowspec.documents import Document, Export
from dawnline.core.project.importers.flowspec.fields import Fields
from dawnline.core.project.importers.source_text import source_text, with_lf

_OTHER_EXTENSIONS = (".sql", ".py", ".sh", ".json", ".hql", ".mr", ".pl", ".ipynb", ".scala", ".txt")


class Code(NamedTuple):
    text: str = ""
    extension: str = ""  # of the file that it was in


class CodeFiles:
    def __init__(self, export: Export) -> None:
        self._documents = {os.path.realpath(document.path) for document in export.documents}
        self.used: set[str] = set()  # real paths

    def code_of(self, document: Document, node: Fields, extension: str | None) -> Code:
        """With an `extension`, a file of another kind will not do."""
        script = node.part("script")
        content = script.raw.get("content") or script.raw.get("code") or ""
        if not isinstance(content, str):
            return Code(json.dumps(content, indent=2, ensure_ascii=False, default=str), ".json")
        if content.strip():
            return Code(with_lf(script.verbatim("content", "code")).removeprefix("\ufeff"))
        top = Path(os.path.realpath(document.top))
        for path in _candidates(document, node, (extension,) if extension else _OTHER_EXTENSIONS):
            real = os.path.realpath(path) if os.path.isfile(path) else None
            if real and real not in self._documents and Path(real).is_relative_to(top):
                self.used.add(real)
                return Code(source_text(str(path), path.read_bytes), path.suffix)
        return Code()


def _candidates(document: Document, node: Fields, extensions: tuple[str, ...]) -> Iterator[Path]:
    folder, written = document.path.parent, node.part("script").text("path").replace("\\", "/").lstrip("/")
    last, name = PurePosixPath(written).name, node.text("name", "id")
    stems = [
        folder / each for each in (written, last, name, f"{name}/{name}", f".{name}") if each.strip("./")
    ]
    stems += [document.top / written] * bool(last)
    if len(document.spec.parts("nodes")) == 1:
        stems.append(folder / document.stem)
    for stem in stems:
        yield from [stem] * (stem.suffix in extensions)
        yield from (Path(f"{stem}{extension}") for extension in extensions)
