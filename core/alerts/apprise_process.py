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
from dawnline.core.alerts.causes import CauseLog, Failure, Fault, failure_of
from dawnline.core.alerts.orders import Order, Receipt

# Apprise gives up after 4 s. A slower service would take the message, and then again with every retry.
_CONNECT_SECONDS, _READ_SECONDS = 10.0, 20.0
_TRUSTS_REDIRECTS = re.compile(r"[?&]redirect=(?:yes|true)\b", re.IGNORECASE)


def _send(url: str, order: Order) -> Receipt | Failure:
    URLBase.socket_connect_timeout, URLBase.socket_read_timeout = _CONNECT_SECONDS, _READ_SECONDS
    asset = AppriseAsset(interpret_emojis=False, interpret_escapes=False, async_mode=False)
    plugin = Apprise.instantiate(url, asset)
    if plugin is None:
        is_web = url.lower().startswith(("http://", "https://"))
        hint = "; a plain webhook starts with json:// or jsons://" if is_web else ""
        return Failure(f"not a URL that Apprise knows{hint}", Fault.CHANNEL)
    # Sent whole, a message that is too long for the service would be refused.
    plugin.overflow_mode = OverflowMode.TRUNCATE
    plugin.optional = False  # Apprise reports success for an optional service that has failed.
    log = CauseLog()
    logging.getLogger("apprise").addHandler(log)
    logging.getLogger("apprise").setLevel(logging.DEBUG)
    answers = record_answers()
    receipt = _recover(plugin, order) if order.opens is None else _report(plugin, order, order.opens)
    # A plugin may handle an error in an earlier request itself, such as a token that has expired.
    trusts_redirects = bool(_TRUSTS_REDIRECTS.search(url))
    for answer in answers[-1:]:
        if failure := failure_in(answer, accepted=receipt is not None, trusts_redirects=trusts_redirects):
            return failure
    if receipt is Receipt.OPENED and not answers:
        return Failure("nothing was sent, because the URL's action opens no alert", Fault.CHANNEL)
    return receipt or log.failure or Failure("the service did not take the message", Fault.SUSPECT)


def _report(plugin: Any, order: Order, key: str) -> Receipt | None:
    if not incidents.keeps_incidents(plugin):
        return Receipt.SENT if _notify(plugin, order, order.tone) else None
    incidents.set_key(plugin, incidents.key_in_url(plugin) or key)
    # A test message has the success tone, which these services read as "close".
    tone = NotifyType.WARNING if order.tone == NotifyType.SUCCESS else order.tone
    return Receipt.OPENED if _notify(plugin, order, tone) else None


def _recover(plugin: Any, order: Order) -> Receipt | None:
    if incidents.only_opens_incidents(plugin):
        return Receipt.NOTHING_TO_CLOSE
    if not incidents.keeps_incidents(plugin):
        return Receipt.SENT if _notify(plugin, order, order.tone) else None
    keys = order.closes
    if shared_key := incidents.key_in_url(plugin):
        keys = [shared_key] if order.closes_all else []
    if not keys:
        return Receipt.NOTHING_TO_CLOSE
    is_closed = all(incidents.close(plugin, key, order.title, order.body or order.title) for key in keys)
    return Receipt.SENT if is_closed else None


def _notify(plugin: Any, order: Order, tone: str) -> bool:
    apprise = Apprise(plugin, plugin.asset)
    return bool(apprise.notify(order.body or order.title, order.title, tone, NotifyFormat.TEXT))


def _main() -> None:
    request = json.load(sys.stdin)
    signal.alarm(request["seconds"])  # ends this process even if its parent has died
    try:
        result = _send(request["url"], Order(**request["order"]))
    except Exception as error:
        result = failure_of(error)
    print(f"\n{json.dumps(result)}")


if __name__ == "__main__":
    _main()
