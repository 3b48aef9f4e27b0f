"""Sends the one message on standard input, and prints a receipt or a failure as JSON."""

import json
import logging
import re
import signal
import sys
from typing import Any

from apprise import Apprise, AppriseAsset, NotifyFormat, NotifyType, OverflowMode, URLBase

from dawnline.core.alerts import incidents
from dawnline.core.alerts.answers import failure_in, record_answers
from dawnline.core.alerts.causes import CauseLog, Fault, SendFailure, failure_of
from dawnline.core.alerts.outgoing import OutgoingMessage, Receipt

# Apprise gives up after 4 s. A slower service would take the message, and then again with every retry.
_CONNECT_SECONDS, _READ_SECONDS = 10.0, 20.0
_TRUSTS_REDIRECTS = re.compile(r"[?&]redirect=(?:yes|true)\b", re.IGNORECASE)


def _send(url: str, message: OutgoingMessage) -> Receipt | SendFailure:
    URLBase.socket_connect_timeout, URLBase.socket_read_timeout = _CONNECT_SECONDS, _READ_SECONDS
    asset = AppriseAsset(interpret_emojis=False, interpret_escapes=False, async_mode=False)
    plugin = Apprise.instantiate(url, asset)
    if plugin is None:
        is_web = url.lower().startswith(("http://", "https://"))
        hint = "; a plain webhook starts with json:// or jsons://" if is_web else ""
        return SendFailure(f"not a URL that Apprise knows{hint}", Fault.CHANNEL)
    # Sent whole, a message that is too long for the service would be refused.
    plugin.overflow_mode = OverflowMode.TRUNCATE
    plugin.optional = False  # Apprise reports success for an optional service that has failed.
    log = CauseLog()
    logging.getLogger("apprise").addHandler(log)
    logging.getLogger("apprise").setLevel(logging.DEBUG)
    answers = record_answers()
    receipt = _recover(plugin, message) if message.opens is None else _report(plugin, message, message.opens)
    # A plugin may handle an error in an earlier request itself, such as a token that has expired.
    trusts_redirects = bool(_TRUSTS_REDIRECTS.search(url))
    for answer in answers[-1:]:
        if failure := failure_in(answer, accepted=receipt is not None, trusts_redirects=trusts_redirects):
            return failure
    if receipt is Receipt.OPENED and not answers:
        return SendFailure("nothing was sent, because the URL's action opens no alert", Fault.CHANNEL)
    return receipt or log.failure or SendFailure("the service did not take the message", Fault.SUSPECT)


def _report(plugin: Any, message: OutgoingMessage, key: str) -> Receipt | None:
    if not incidents.keeps_incidents(plugin):
        return Receipt.SENT if _notify(plugin, message, message.tone) else None
    incidents.set_key(plugin, incidents.key_in_url(plugin) or key)
    # A test message has the success tone, which these services read as "close".
    tone = NotifyType.WARNING if message.tone == NotifyType.SUCCESS else message.tone
    return Receipt.OPENED if _notify(plugin, message, tone) else None


def _recover(plugin: Any, message: OutgoingMessage) -> Receipt | None:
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


def _main() -> None:
    request = json.load(sys.stdin)
    signal.alarm(request["seconds"])  # ends this process even if its parent has died
    try:
        result = _send(request["url"], OutgoingMessage(**request["message"]))
    except Exception as error:
        result = failure_of(error)
    print(f"\n{json.dumps(result)}")


if __name__ == "__main__":
    _main()
