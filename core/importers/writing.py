"""Writes the files of an import into the project's folder. It writes either all of them or none."""

import os
from contextlib import ExitStack, suppress
from pathlib import Path

from dawnline.core.common.errors import Mistake, ProjectError, RefusedError
from dawnline.core.config.files import SETTINGS_FILE
from dawnline.core.config.loading import load_project
from dawnline.core.config.schema.files import first_line, schema_texts
from dawnline.core.importers.proposal import Proposal
from dawnline.core.importers.yaml_text import settings_text, workflow_text


def write_proposal(proposal: Proposal) -> list[str]:
    """Create the files and return their paths. Remove them again if the project is then not valid."""
    root = proposal.existing.root
    workflows = [each for each in proposal.workflows if each.nodes]
    if not workflows:
        return []
    settings = proposal.existing.settings
    # Another environment may be strict, although this one is not.
    is_strict = settings is not None and (settings.strict_shell or settings.environment is not None)
    texts = {
        each.file: workflow_text(each, proposal.timezone, is_strict_project=is_strict) for each in workflows
    }
    optional_files = schema_texts()
    if settings is None:
        texts[SETTINGS_FILE] = settings_text(proposal)
        optional_files[".gitignore"] = ".dawnline/\n"
    texts = {file: f"{first_line(file)}\n{text}" for file, text in texts.items()} | proposal.files
    texts |= {file: text for file, text in optional_files.items() if not os.path.lexists(root / file)}
    with ExitStack() as undo:
        try:
            for file, text in texts.items():
                create_file(root / file, text, undo)
            load_project(root, may_lack_environment=True)
        except OSError as error:
            raise RefusedError(f"cannot write {error.filename or root}: {error.strerror}") from error
        except ProjectError as error:
            sources = {each.file: each.source for each in workflows}
            raise ProjectError([_at_source(mistake, sources) for mistake in error.mistakes]) from None
        undo.pop_all()  # Everything worked, so keep the files.
    return sorted(texts)


def create_file(path: Path, text: str, undo: ExitStack) -> None:
    """Create a new file and its folders, and add the steps that remove them again to `undo`."""
    for folder in reversed(path.parents):
        if not folder.is_dir():
            folder.mkdir()
            undo.callback(_remove_folder, folder)
    with path.open("x", encoding="utf-8", errors="backslashreplace") as file:
        undo.callback(path.unlink)
        file.write(text)


def _remove_folder(folder: Path) -> None:
    with suppress(OSError):  # someone else has put a file in it meanwhile
        folder.rmdir()


def _at_source(mistake: Mistake, sources: dict[str, str]) -> Mistake:
    """Point the mistake at the imported file, because the new file is about to be removed."""
    if mistake.file not in sources:
        return mistake
    return Mistake(sources[mistake.file], 0, f"cannot be imported: {mistake.cause}")
