"""Sends a test message to alert channels, as the project's files define them. No state is used."""

import socket
import uuid
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from dawnline.core.baselines.alerts.failure_causes import SendFailure
from dawnline.core.baselines.alerts.outgoing import OutgoingMessage
from dawnline.core.baselines.alerts.sender import Sender
from dawnline.core.baselines.alerts.webhook_fields import alert_fields
from dawnline.core.common.errors import UsageError
from dawnline.core.common.names import choose
from dawnline.core.store.outbox import Tone

_PARALLEL_SENDS = 8


def send_test_alerts(root: Path, typed_names: Sequence[str]) -> dict[str, str | None]:
    """Test the named channels, or all of them. Map each name to the cause of its failure, or to None."""
    from dawnline.core.config.loading import load_project_to_run

    settings = load_project_to_run(root).settings
    if not settings.channels and settings.environment:
        raise UsageError(f"{settings.environment} has no channel that sends; see `channels` in dawnline.yaml")
    if not settings.channels:
        raise UsageError("the project has no channels; add one under `channels` in dawnline.yaml")
    if any("://" in name for name in typed_names):
        raise UsageError("give a channel's name; its URL goes under `channels` in dawnline.yaml")
    names = list(dict.fromkeys(choose("channel", settings.channels, name) for name in typed_names))
    names = names or list(settings.channels)

    def send(name: str) -> str | None:
        body = f"This is a test of the channel {name}, sent from {socket.gethostname()}. Nothing is wrong."
        message = OutgoingMessage(
            Tone.SUCCESS,
            f"{settings.project}: test alert",
            body,
            f"dawnline-{uuid.uuid4().hex}",
            fields=alert_fields(settings, "test"),
        )
        result = sender.send(settings.channels[name], message)
        return result.cause if isinstance(result, SendFailure) else None

    with ThreadPoolExecutor(_PARALLEL_SENDS) as pool, closing(Sender(root)) as sender:
        return dict(zip(names, pool.map(send, names), strict=True))
