"""Finds the state folder of an environment.

The first state of a project is in `.dawnline`, and the default entry takes it. Every other environment has
`.dawnline-NAME`. A deploy records the environment in the state. From then on, the state stays with that name,
wherever `default: true` moves. A new, empty state is dangerous, because its engine would run everything a
second time. So none is begun while an existing state may be the one that the user means.
"""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from dawnline.core.common.command_hints import named_environment
from dawnline.core.common.errors import DawnlineError, ProjectError, RefusedError
from dawnline.core.common.mistakes import Mistakes, read_text
from dawnline.core.config.files import SETTINGS_FILE
from dawnline.core.store.folder import FIRST_FOLDER, StateFolder

if TYPE_CHECKING:
    from dawnline.core.config.environments import Environment


def find_folder(root: Path, name: str | None = None, custom_path: Path | None = None) -> StateFolder:
    """Return the state folder of the environment `name`, or else of DAWNLINE_ENV or the default entry.

    This creates nothing. If dawnline.yaml has mistakes, it goes by what the folders have recorded.
    """
    first = StateFolder(Path(os.path.abspath(root)), custom_path)
    if name is None:
        name = named_environment()
    try:
        return _from_file(first, name)
    except DawnlineError as error:
        mistakes = error if isinstance(error, ProjectError) else _mistakes_in_file(first.root)
        if mistakes is None:
            raise
        if folder := _from_records(first, name):
            return folder
        raise (mistakes if name is None else error) from None


def _from_file(first: StateFolder, name: str | None) -> StateFolder:
    """Choose the folder as dawnline.yaml says. In this module, `first` is always `.dawnline`."""
    report = Mistakes()
    text = read_text(first.root, SETTINGS_FILE, report) or ""
    if "environments" not in text and not name and not report.mistakes:
        return _without_environments(first)  # Most projects end here, and so never import the YAML parser.
    from dawnline.core.common.yaml_tree import read_yaml
    from dawnline.core.config.environments import read_environments, require_environment

    written = read_yaml(first.root, SETTINGS_FILE, report)
    environments = read_environments(written, report) if written is not None else {}
    if report.mistakes:
        raise ProjectError(report.mistakes)
    chosen = require_environment(environments, name)
    if chosen is None:
        return _without_environments(first)
    in_first = replace(
        first,
        environment=chosen.name,
        renamed_from=chosen.renamed_from,
        is_default=chosen.is_default,
        is_protected=chosen.is_protected,
    )
    own = replace(in_first, is_first=False)
    if first.custom_path:  # A worker's folder holds no state. The database says whose it is.
        return in_first if chosen.is_default else own
    holder = first.recorded_environment()
    if holder is not None and holder in (chosen.name, chosen.renamed_from):
        return in_first
    if os.path.isdir(own.path):
        return own
    _refuse_new_state(first, chosen, environments)
    return in_first if chosen.is_default else own


def _without_environments(first: StateFolder) -> StateFolder:
    if first.deployed_environment() is None and first.has_state():
        return first
    for folder in (first, *_other_folders(first)):
        if holder := folder.deployed_environment():
            raise RefusedError(
                f"{folder.path} holds the state of the environment {holder}, but {SETTINGS_FILE} has no"
                f" `environments`. To keep that state, add `environments: {{{holder}: {{default: true}}}}`."
                " To begin with no history, move the folder away"
            )
    return first


def _refuse_new_state(
    first: StateFolder, chosen: "Environment", environments: Mapping[str, "Environment"]
) -> None:
    """Refuse an environment that has no folder yet, if an existing state may be meant for it."""
    holder = first.recorded_environment()
    is_unclaimed = holder is None and first.has_state()
    if is_unclaimed and chosen.is_default:
        return
    own_path = first.of_environment(chosen.name).path
    begin_empty = f"To begin {chosen.name} with no history, create the folder {own_path.name}"
    default = next((name for name, each in environments.items() if each.is_default), None)
    if is_unclaimed and (default is None or os.path.isdir(first.of_environment(default).path)):
        raise RefusedError(
            f"{first.path} holds state that no environment keeps. Give `default: true` to the entry that"
            f" should keep it, and deploy that one. {begin_empty}"
        )
    if holder is not None and chosen.is_default and first.deployed_environment() is None:
        raise RefusedError(
            f"the state in {first.path} was last opened as {holder}. To give it to {chosen.name}, delete"
            f" {first.environment_file}. {begin_empty}"
        )
    kept_names = {*environments, *(each.renamed_from for each in environments.values())}
    for folder in (first, *_other_folders(first)):
        recorded = folder.recorded_environment()
        if recorded is not None and recorded == chosen.renamed_from:
            raise RefusedError(
                f"the state of {recorded} is still in {folder.path}. Stop its engine, let its tasks end,"
                f" and rename the folder to {own_path.name}"
            )
        if recorded is not None and recorded not in kept_names:
            raise RefusedError(
                f"{folder.path} holds the state of the environment {recorded}, which is not in"
                f" {SETTINGS_FILE}. If {chosen.name} is its new name, add `renamed_from: {recorded}` to"
                f" that entry. {begin_empty}"
            )
    if holder is not None and chosen.is_default:
        raise RefusedError(
            f"{chosen.name} is now the default, but the existing state in {first.path} belongs to {holder}."
            f" To use that state, name {holder} with --env. {begin_empty}"
        )


def _from_records(first: StateFolder, name: str | None) -> StateFolder | None:
    """Return the folder that was last used for this name, or as the default. Never guess."""
    recorded = [
        replace(folder, environment=holder, is_default=folder.was_default())
        for folder in (first, *_other_folders(first))
        if (holder := folder.recorded_environment())
    ]
    if name:
        return next((folder for folder in recorded if folder.environment == name), None)
    if first.recorded_environment() is None and (first.has_state() or not recorded):
        return first
    defaults = [folder for folder in recorded if folder.is_default]
    return defaults[0] if name is None and len(defaults) == 1 else None


def _other_folders(first: StateFolder) -> list[StateFolder]:
    """Return the folders of other environments. A copy such as `.dawnline-backup` is not one of them."""
    if first.custom_path:
        return []
    prefix = f"{FIRST_FOLDER}-"
    with suppress(OSError):
        names = sorted(path.name.removeprefix(prefix) for path in first.root.glob(f"{prefix}*"))
        folders = map(first.of_environment, names)
        return [folder for folder in folders if folder.recorded_environment() == folder.environment]
    return []


def _mistakes_in_file(root: Path) -> ProjectError | None:
    """Return the mistakes in dawnline.yaml. A misspelt `environments` must not look like a removed one."""
    from dawnline.core.config.reading.settings_file import mistakes_in_settings

    mistakes = mistakes_in_settings(root)
    return ProjectError(mistakes) if mistakes else None
