"""Names the files in the state folder, which is beside a project's files."""

import json
import os
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from dawnline.core.common.clock import Clock, SimulatedClock, SystemClock
from dawnline.core.store.folder_access import share

FIRST_FOLDER = ".dawnline"
# The file `environment` holds a name, and then any of these words.
_DEFAULT_MARK = "default"
_UNDEPLOYED_MARK = "undeployed"


@dataclass(frozen=True, slots=True)
class StateFolder:
    """The folder `.dawnline` or `.dawnline-NAME`, or the one that a worker was given in its place."""

    root: Path  # the project folder
    custom_path: Path | None = None  # for a worker that keeps its files apart
    environment: str | None = None  # the entry that it is opened for; see environment_folders.py
    renamed_from: str | None = None  # that entry's earlier name
    is_default: bool = True
    is_protected: bool = False
    is_first: bool = True  # whether it may hold the state from before the project had environments

    @property
    def path(self) -> Path:
        name = FIRST_FOLDER if self.is_first else f"{FIRST_FOLDER}-{self.environment}"
        return self.custom_path or self.root / name

    @property
    def database(self) -> Path:
        return self.path / "state.db"

    @property
    def last_database_file(self) -> Path:
        """The file that holds the `database` that was last used here, without its secrets."""
        return self.path / "database"

    @property
    def environment_file(self) -> Path:
        return self.path / "environment"

    @property
    def served_marker(self) -> Path:
        """The file that exists if a full engine has run from this folder on a shared database."""
        return self.path / "served"

    @property
    def doorbell(self) -> Path:
        return self.path / "doorbell"

    @property
    def engine_log(self) -> Path:
        return self.path / "engine.log"

    def of_environment(self, name: str) -> "StateFolder":
        """Return the folder `.dawnline-NAME` of the same project."""
        return StateFolder(self.root, environment=name, is_default=False, is_first=False)

    def has_state(self) -> bool:
        """Return whether the folder holds a state, or names one. A private folder is taken to hold one."""
        if os.path.exists(self.database) or os.path.exists(self.last_database_file):
            return True
        return os.path.isdir(self.path) and not os.access(self.path, os.X_OK)

    def recorded_environment(self) -> str | None:
        """Return the environment whose state this folder was last opened for."""
        return next(iter(self._environment_record()), None)

    def was_default(self) -> bool:
        """Return whether that environment was the default then."""
        return _DEFAULT_MARK in self._environment_record()[1:]

    def deployed_environment(self) -> str | None:
        """Return the recorded environment, but only if a deploy has made the state its own for good."""
        return None if _UNDEPLOYED_MARK in self._environment_record()[1:] else self.recorded_environment()

    def record_environment(self, name: str, *, is_deployed: bool) -> None:
        """Record whose folder this is, so that it is found without opening a database or dawnline.yaml."""
        words = [name, _DEFAULT_MARK] if self.is_default else [name]
        if not is_deployed:
            words.append(_UNDEPLOYED_MARK)
        if words == self._environment_record():
            return
        draft = self.path / f"environment.{os.urandom(4).hex()}"
        with suppress(OSError):  # A full disk must not stop a command. The database has the record too.
            try:
                draft.write_text(" ".join(words) + "\n", "utf-8")
                draft.replace(self.environment_file)
            finally:
                draft.unlink(missing_ok=True)

    def _environment_record(self) -> list[str]:
        try:
            return self.environment_file.read_text("utf-8", "replace").split()
        except OSError:
            return []

    def create(self) -> None:
        self.path.mkdir(mode=0o700, parents=self.custom_path is not None, exist_ok=True)
        ignore = self.path / ".gitignore"
        if not ignore.exists() or not ignore.stat().st_size:
            ignore.write_text("*\n")

    def is_owned_by_user(self) -> bool:
        """Return whether this user owns the folder. Only the owner may run an engine.

        The reason is that tasks run with the rights of the engine's user.
        """
        return self.path.stat().st_uid == os.getuid()

    def share_with(self, group: str | None) -> None:
        share(self.path, group)

    def clock(self) -> Clock:
        """Return the system's clock, or the simulated clock that `stage_clock` stored for all processes."""
        staged = self.path / "clock.json"
        return SimulatedClock(**json.loads(staged.read_text())) if os.path.exists(staged) else SystemClock()

    def stage_clock(self, clock: SimulatedClock) -> None:
        (self.path / "clock.json").write_text(json.dumps(asdict(clock)))
