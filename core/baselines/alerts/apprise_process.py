"""Runs in a child process of `Sender`. It sends one message with Apprise, and reports the result."""

import logging
import re
from collections.abc import Mapping
from typing import Any

from apprise import Apprise, AppriseAsset, NotifyFormat, NotifyType, OverflowMode, URLBase
from apprise.plugins.custom_json import NotifyJSON

from dawnline.core.baselines.alerts import incidents
from dawnline.core.baselines.alerts.failure_causes import CauseLog, Fault, SendFailure, failure_of
from dawnline.core.baselines.alerts.http_replies import failure_in, record_answers
from dawnline.core.baselines.alerts.outgoing import OutgoingMessage, Receipt
from dawnline.core.common.child_process import ParentProcess

# Apprise's own timeouts are 4 seconds. A slower service would get a copy of the message at every retry.
_CONNECT_SECONDS = 10.0
_READ_SECONDS = 20.0
_APPRISE_FIELDS = ("version", "title", "message", "attachments", "type")
_TRUSTS_REDIRECTS = re.compile(r"[?&]redirect=(?:yes|true)\b", re.IGNORECASE)


def _send(url: str, message: OutgoingMessage) -> Receipt | SendFailure:
    URLBase.socket_connect_timeout = _CONNECT_SECONDS
    URLBase.socket_read_timeout = _READ_SECONDS
    asset = AppriseAsset(interpret_emojis=False, interpret_escapes=False, async_mode=False)
    plugin = Apprise.instantiate(url, asset)
    if plugin is None:
        is_web = url.lower().startswith(("http://", "https://"))
        hint = "; a plain webhook starts with json:// or jsons://" if is_web else ""
        return SendFailure(f"not a URL that Apprise knows{hint}", Fault.CHANNEL)
    # Cut a message that is too long, because the service would refuse it.
    plugin.overflow_mode = OverflowMode.TRUNCATE
    plugin.optional = False  # Apprise reports success for an optional service that has failed.
    if isinstance(plugin, NotifyJSON):
        _add_fields(plugin, message.fields)
    log = CauseLog()
    logging.getLogger("apprise").addHandler(log)
    logging.getLogger("apprise").setLevel(logging.DEBUG)
    answers = record_answers()
    if message.opens is None:
        receipt = _send_recovery(plugin, message)
    else:
        receipt = _send_problem(plugin, message, message.opens)
    trusts_redirects = bool(_TRUSTS_REDIRECTS.search(url))
    # Only the last answer counts. A plugin may fix an earlier error itself, such as an expired token.
    for answer in answers[-1:]:
        if failure := failure_in(answer, accepted=receipt is not None, trusts_redirects=trusts_redirects):
            return failure
    if receipt is Receipt.OPENED and not answers:
        return SendFailure("nothing was sent, because the URL's action opens no alert", Fault.CHANNEL)
    return receipt or log.failure or SendFailure("the service did not take the message", Fault.SUSPECT)


def _add_fields(plugin: NotifyJSON, fields: Mapping[str, object]) -> None:
    """Add fields to a JSON webhook's body. A name that the channel's URL already uses is left as it is."""
    from_url = plugin.payload_extras
    # In the URL, `:team=ops` adds a field, and `:message=text` renames one of Apprise's own fields.
    taken = {*from_url, *(from_url[name] for name in _APPRISE_FIELDS if name in from_url)}
    from_url.update({name: value for name, value in fields.items() if name not in taken})


def _send_problem(plugin: Any, message: OutgoingMessage, key: str) -> Receipt | None:
    """Send a message about a problem. Return None if Apprise reports a failure."""
    if not incidents.keeps_incidents(plugin):
        return Receipt.SENT if _notify(plugin, message, message.tone) else None
    incidents.set_key(plugin, incidents.key_in_url(plugin) or key)
    # A test message has the success tone, which these services read as "close".
    tone = NotifyType.WARNING if message.tone == NotifyType.SUCCESS else message.tone
    return Receipt.OPENED if _notify(plugin, message, tone) else None


def _send_recovery(plugin: Any, message: OutgoingMessage) -> Receipt | None:
    """Send a recovery. On a service with incidents, close them instead. Return None if that fails."""
    if incidents.only_opens_incidents(plugin):
        return Receipt.NOTHING_TO_CLOSE
    if not incidents.keeps_incidents(plugin):
        return Receipt.SENT if _notify(plugin, message, message.tone) else None
    keys = message.closes
    if shared_key := incidents.key_in_url(plugin):
        keys = [shared_key] if message.closes_all else []
    if not keys:
        return Receipt.NOTHING_TO_CLOSE
    is_closed = all(
        incidents.close(plugin, key, message.title, message.body or message.title) for key in keys
    )
    return Receipt.SENT if is_closed else None


def _notify(plugin: Any, message: OutgoingMessage, tone: str) -> bool:
    apprise = Apprise(plugin, plugin.asset)
    return bool(apprise.notify(message.body or message.title, message.title, tone, NotifyFormat.TEXT))


def serve(parent: ParentProcess) -> None:
    """Send the one message that the parent asks for."""
    url, message, seconds = parent.receive()
    parent.end_after(seconds)
    try:
        result = _send(url, message)
    except Exception as error:
        result = failure_of(error)
    parent.send(result)
