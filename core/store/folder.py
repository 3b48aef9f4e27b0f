"""The state folder beside a project's files."""

import json
import os
from dataclasses import asdict, dataclass
from pathlib import Path

from dawnline.core.clock import Clock, StagedClock, SystemClock
from dawnline.core.store.sharing import share


@dataclass(frozen=True, slots=True)
class StateFolder:
    root: Path  # the project folder
    elsewhere: Path | None = None  # for a worker that keeps its files apart

    @property
    def path(self) -> Path:
        return self.elsewhere or self.root / ".dawnline"

    @property
    def database(self) -> Path:
        return self.path / "state.db"

    @property
    def pointer(self) -> Path:
        """Holds the `database` that was last used here, without its secrets."""
        return self.path / "database"

    @property
    def home_mark(self) -> Path:
        """There if a full engine has run from this folder on a shared database."""
        return self.path / "served"

    @property
    def doorbell(self) -> Path:
        return self.path / "doorbell"

    @property
    def engine_log(self) -> Path:
        return self.path / "engine.log"

    def create(self) -> None:
        self.path.mkdir(mode=0o700, parents=self.elsewhere is not None, exist_ok=True)
        if not (ignore := self.path / ".gitignore").exists() or not ignore.stat().st_size:
            ignore.write_text("*\n")

    def is_mine(self) -> bool:
        """Tasks run as whoever holds the lease, so only the owner of the state may take it."""
        return self.path.stat().st_uid == os.getuid()

    def share_with(self, group: str | None) -> None:
        share(self.path, group)

    def clock(self) -> Clock:
        """The system's, unless one was staged: every process on this state must agree on the time."""
        staged = self.path / "clock.json"
        return StagedClock(**json.loads(staged.read_text())) if os.path.exists(staged) else SystemClock()

    def stage_clock(self, clock: StagedClock) -> None:
        (self.path / "clock.json").write_text(json.dumps(asdict(clock)))
