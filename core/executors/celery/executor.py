"""Offers attempts to workers through Celery's broker."""

from dawnline.core.executors.celery.broker import Publisher, queue_name
from dawnline.core.executors.context import ExecutorContext
from dawnline.core.executors.shared.executor import SharedExecutor
from dawnline.core.model.job import Job
from dawnline.core.store.worker_claims import AttemptId


class CeleryExecutor(SharedExecutor):
    """Sends the id of each attempt, and nothing else, to the broker.

    A worker claims the attempt in the database, and reports there how it ended.
    """

    def __init__(self, context: ExecutorContext) -> None:
        super().__init__(context)
        self._publisher = Publisher(context.store.folder.root)

    def close(self) -> None:
        super().close()
        self._publisher.close()

    def _offer(self, attempt: AttemptId, job: Job) -> None:
        if job.settings.broker:
            self._publisher.send(job.settings.broker, queue_name(job.settings, job.node.pool), attempt)
        else:  # A deploy has removed the broker since the attempt began, so use the engine's own worker.
            super()._offer(attempt, job)

    def _has_worker_for(self, job: Job) -> bool:
        return not job.settings.broker or self.serves(job.node.pool)
