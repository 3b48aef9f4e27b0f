"""What the engine needs of a place that runs attempts."""

from typing import Protocol

from dawnline.core.dispatch.instance import Outcome
from dawnline.core.store.attempts import Attempt
from dawnline.core.tasks.job import Job


class Executor(Protocol):
    """Attempts are known by their instance's key, and each is reported as ended exactly once."""

    @property
    def is_sweeping(self) -> bool:
        """Whether it is ending processes, of a killed attempt or of one that is about to be lost."""

    @property
    def trouble(self) -> str | None:
        """Why it can start nothing for now."""

    def serves(self, pool: str) -> bool:
        """Whether a worker takes this pool's attempts from the broker."""

    def start(self, attempt: Attempt, job: Job) -> None:
        """Begin an attempt that has been committed."""

    def adopt(self, attempt: Attempt, job: Job, *, stopping: bool) -> None:
        """Take over an earlier engine's attempt, or start it if it was never claimed."""

    def stop(self, key: int) -> None:
        """Kill an attempt. It is reported as ended once nothing of it is alive."""

    def hurry(self, key: int) -> None:
        """Have a check probed now."""

    def wait(self, seconds: float, doorbell: int) -> list[tuple[int, Outcome]]:
        """Sleep until attempts end, the file descriptor is readable, or the real seconds pass."""

    def close(self) -> None:
        """Stop watching. The attempts go on."""
