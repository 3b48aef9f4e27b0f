"""Names the files in the state folder, which is beside a project's files."""

import json
import os
from dataclasses import asdict, dataclass
from pathlib import Path

from dawnline.core.common.clock import Clock, SimulatedClock, SystemClock
from dawnline.core.store.folder_access import share


@dataclass(frozen=True, slots=True)
class StateFolder:
    """The folder `.dawnline`, or the one that a worker was given in its place."""

    root: Path  # the project folder
    custom_path: Path | None = None  # for a worker that keeps its files apart

    @property
    def path(self) -> Path:
        return self.custom_path or self.root / ".dawnline"

    @property
    def database(self) -> Path:
        return self.path / "state.db"

    @property
    def last_database_file(self) -> Path:
        """The file that holds the `database` that was last used here, without its secrets."""
        return self.path / "database"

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
