"""Reads the HTTP answers that Apprise gets, because Apprise counts many refusals with HTTP 200 as success."""

import re
from typing import Any

import requests

from dawnline.core.baselines.alerts.failure_causes import Fault, SendFailure, failure_of_status
from dawnline.core.baselines.alerts.login_pages import login_page_problem

# The service is busy, or limits the rate of messages.
_BUSY_CODES = {
    -1,  # DingTalk and WeCom
    *(90030, 130101, 410100),  # DingTalk
    *(45009, 45033),  # WeCom
    *(11232, 230020, 99991400),  # Feishu and Lark
}
# These are Slack's error words. Any other text could quote the secret URL, so it is never shown.
_CHANNEL_ERRORS = {
    *("ratelimited", "rate_limited", "internal_error", "fatal_error", "service_unavailable"),
    *("invalid_auth", "not_authed", "token_revoked", "token_expired", "account_inactive"),
    *("channel_not_found", "not_in_channel", "is_archived", "missing_scope"),
}
_MESSAGE_ERRORS = {"msg_too_long", "no_text", "invalid_blocks", "invalid_arguments"}
_ERROR_CODE = re.compile(r"-?[0-9]{1,9}")
_BUSY_TEXT = re.compile(r"too (?:fast|many|frequent)|freq|rate.?limit|busy", re.IGNORECASE)


def record_answers() -> list[requests.Response]:
    """Patch `requests`, and return a list that collects every later answer. Apprise has no such hook."""
    answers: list[requests.Response] = []
    request = requests.Session.request

    def recording(*arguments: Any, **options: Any) -> requests.Response:
        answers.append(request(*arguments, **options))
        return answers[-1]

    requests.Session.request = recording  # type: ignore[method-assign]
    return answers


def failure_in(answer: requests.Response, *, accepted: bool, trusts_redirects: bool) -> SendFailure | None:
    """Return the failure that the answer shows, or None. `accepted` is whether Apprise reported success."""
    if answer.is_redirect:
        return SendFailure(f"redirected (HTTP {answer.status_code})", Fault.CHANNEL)
    if cause := _redirect_problem(answer, trusts_redirects):
        return SendFailure(cause, Fault.CHANNEL)
    in_body = _failure_in_body(answer, accepted)
    if answer.ok:
        return in_body
    failure = failure_of_status(answer.status_code)
    if in_body and in_body.fault is Fault.CHANNEL:
        return failure._replace(fault=Fault.CHANNEL)
    return failure


def _redirect_problem(answer: requests.Response, trusts_redirects: bool) -> str | None:
    first = answer.history[0] if answer.history else answer
    if cause := login_page_problem(
        first.url, answer.url, answer.headers.get("Content-Type", ""), answer.content
    ):
        return cause
    # After HTTP 301, 302 or 303, a client asks for the new address with GET, and without the message.
    if answer.request.method != first.request.method and not trusts_redirects:
        return f"redirected (HTTP {first.status_code}), which loses the message"
    return None


def _failure_in_body(answer: requests.Response, accepted: bool) -> SendFailure | None:
    """Return the failure in a JSON body, such as `{"errcode": 45009}` or `{"ok": false}`, or None."""
    try:
        document = answer.json()
    except ValueError:
        return None
    if not isinstance(document, dict):
        return None
    # Some services answer `"code": 200` for success, so read that key only if Apprise reported a failure.
    code_keys = ("errcode",) if accepted else ("errcode", "code")
    for key in code_keys:
        code = str(document.get(key))
        if _ERROR_CODE.fullmatch(code) and int(code):
            text = str(document.get("errmsg") or document.get("msg"))
            if int(code) in _BUSY_CODES or _BUSY_TEXT.search(text):
                return SendFailure(f"the service is busy or limits the rate ({key} {code})", Fault.CHANNEL)
            return SendFailure(f"the service refused it ({key} {code})", Fault.MESSAGE)
    if document.get("ok") is False:
        error = str(document.get("error"))
        detail = error if error in _CHANNEL_ERRORS | _MESSAGE_ERRORS else "ok: false"
        fault = Fault.CHANNEL if error in _CHANNEL_ERRORS else Fault.MESSAGE
        return SendFailure(f"the service refused it ({detail})", fault)
    return None
