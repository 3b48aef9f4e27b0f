"""Recognises a login page that answers HTTP 200 in place of a webhook."""

import re
from urllib.parse import urlsplit

PAGE_START_BYTES = 65536
# Matches a whole word in a path, as in `/users/sign_in` or `/oauth2/start`.
_LOGIN_ADDRESS = re.compile(r"(?<![a-z])(?:log[-_]?[io]n|sign[-_]?in|sso|saml|oauth2?|authorize)(?![a-z])")
_PASSWORD_FIELD = re.compile(rb"<input[^>]{0,500}type=[\"']?password", re.IGNORECASE)
_HTML = re.compile(rb"\s*<(?:!doctype html|html|head|body|form)", re.IGNORECASE)


def login_page_problem(asked_url: str, final_url: str, content_type: str, content: bytes) -> str | None:
    """Return the reason if the answer looks like a login page. A redirect to another webhook is fine."""
    asked_path = urlsplit(asked_url).path
    final_path = urlsplit(final_url).path
    has_password_field = bool(_PASSWORD_FIELD.search(content[:PAGE_START_BYTES]))
    if asked_path.rstrip("/") == final_path.rstrip("/"):
        return "the server answered with a login page" if has_password_field else None
    if has_password_field or _LOGIN_ADDRESS.search(final_path.lower()):
        return "redirected to a login page"
    if "html" in content_type or _HTML.match(content):
        return "redirected to a web page, perhaps to log in"
    return None
