"""Writes the files with which Dawnline runs an existing dbt project. It does not start dbt."""

import json
import os
import re
import shutil
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import yaml

from dawnline.core.common.errors import RefusedError, UsageError
from dawnline.core.common.names import fold
from dawnline.core.config.files import SETTINGS_FILE, WORKFLOWS_FOLDER, workflow_files
from dawnline.core.config.schema.files import first_line, schema_texts
from dawnline.core.importers.writing import create_file
from dawnline.core.tasks.dbt.program import python_of
from dawnline.core.tasks.dbt.reading.files import PROJECT_FILE

_VIRTUAL_ENVIRONMENTS = (".venv", "venv")
_SETTINGS = """\
project: {name}
timezone: UTC  # schedules are read in this zone, such as Asia/Shanghai or Europe/Berlin

# A shell task fails at its first failed command, even in a pipeline such as `false | cat`.
strict_shell: true

# How many models may run at once. This takes the place of dbt's `threads`.
pools:
  default: 4

# A baseline is a promise that some models or exposures are ready by a time. Name one of yours here.
# baselines:
#   morning: {{nodes: [my_model], committed: "06:00", margin: 30m}}

# What is older is deleted. Without this, everything is kept.
retention: {{logs: 30d, instances: 400d}}
"""
_WORKFLOW = """\
# Each seed, snapshot and model of the dbt project becomes a node. `dawnline nodes` lists them.
defaults:
  schedule: daily 02:00  # or: hourly, every 15m, weekly mon 03:00, a cron expression

dbt:
  project: {folder}
  {executable_line}
  # target: prod                    # default: the profile's own default
  # select: "tag:nightly"           # default: everything
  # vars: {{day: "${{yyyy-mm-dd}}"}}    # the business date, which is the day before the scheduled one
"""


@dataclass(frozen=True, slots=True)
class DbtSetup:
    """Says what was written for a dbt project."""

    files: list[str]
    workflow_file: str
    executable: str | None  # as `executable` would name it; None if no dbt was found
    warnings: list[str]

    @property
    def is_new_project(self) -> bool:
        return SETTINGS_FILE in self.files


def set_up_dbt(root: Path, folder: Path) -> DbtSetup:
    """Write a new project in `root`, or only a workflow if there is a project. No file is overwritten."""
    name = _project_name(folder)
    root = root.resolve()
    folder = folder.resolve()
    executable = _find_dbt(root, folder)
    workflow_file = f"{WORKFLOWS_FOLDER}/{name}.yaml"
    executable_line = f"executable: {_quoted(executable or 'dbt')}"
    if executable in (None, "dbt"):
        executable_line = "# executable: .venv/bin/dbt       # default: dbt, on the PATH"
    workflow = _WORKFLOW.format(
        folder=_quoted(os.path.relpath(folder, root)), executable_line=executable_line
    )
    texts = {workflow_file: workflow}
    if not os.path.lexists(root / SETTINGS_FILE):
        texts[SETTINGS_FILE] = _SETTINGS.format(name=_quoted(name))
        texts = {file: f"{first_line(file)}\n{text}" for file, text in texts.items()}
        optional = {**schema_texts(), ".gitignore": ".dawnline/\n"}
        texts |= {file: text for file, text in optional.items() if not os.path.lexists(root / file)}
    try:
        for file in workflow_files(root):
            if fold(Path(file).stem) == fold(name):
                raise RefusedError(f"{root / file} already exists; nothing was written")
        with ExitStack() as undo:
            for file, text in texts.items():
                create_file(root / file, text, undo)
            undo.pop_all()  # Everything worked, so keep the files.
    except OSError as error:
        raise RefusedError(f"cannot write {error.filename or root}: {error.strerror}") from error
    warnings = []
    if executable is None:
        warnings.append(f"no dbt was found; install it, or name it in `executable` in {workflow_file}")
    if SETTINGS_FILE in texts and ".gitignore" not in texts and not _ignores_state(root):
        warnings.append("add the line .dawnline/ to your .gitignore, because that folder holds the state")
    return DbtSetup(sorted(texts), workflow_file, executable, warnings)


def _project_name(folder: Path) -> str:
    """Return the dbt project's name, in a form that can name a file."""
    path = folder / PROJECT_FILE
    try:
        settings = yaml.load(path.read_bytes(), yaml.BaseLoader)
    except (FileNotFoundError, NotADirectoryError):
        raise UsageError(f"--dbt: there is no {PROJECT_FILE} in {folder}; {_folder_hint(folder)}") from None
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{path}:{mark.line + 1}" if mark else path
        raise UsageError(f"{place}: bad YAML: {getattr(error, 'problem', 'it cannot be read')}") from None
    name = settings.get("name") if isinstance(settings, dict) else None
    if isinstance(name, str) and re.fullmatch(r"\w+", name):
        return name
    return re.sub(r"\W+", "_", folder.resolve().name).strip("_") or "analytics"  # The name may be Jinja.


def _folder_hint(folder: Path) -> str:
    if nearby := sorted(folder.glob(f"*/{PROJECT_FILE}")):
        return f"did you mean {nearby[0].parent}?"
    return "give the folder that has this file"


def _find_dbt(root: Path, folder: Path) -> str | None:
    """Look in the virtual environments, and then on the PATH. There, dbt's own script wins over a shim."""
    for place in (folder, root):
        for name in _VIRTUAL_ENVIRONMENTS:
            if found := shutil.which(place / name / "bin/dbt"):
                return os.path.relpath(found, root)
    on_path = [found for place in os.get_exec_path() if (found := shutil.which("dbt", path=place))]
    if not on_path:
        return None
    best = next(filter(python_of, on_path), on_path[0])
    return "dbt" if best == on_path[0] else os.path.abspath(best)


def _ignores_state(root: Path) -> bool:
    try:
        return b".dawnline" in (root / ".gitignore").read_bytes()
    except OSError:
        return False


def _quoted(text: str) -> str:
    return text if re.fullmatch(r"[\w./][\w./-]*", text) else json.dumps(text, ensure_ascii=False)
