"""Recognising passwords and tokens in imported text, and putting `${env:NAME}` in their place."""

import re
from collections.abc import Callable, Iterable
from functools import partial

from dawnline.core.project.references import ENV_REFERENCE

_PASSWORD = r"passw(?:or)?d|passphrase|(?<![a-z])(?:db|pg|ssh|ftp|smtp)?pass(?![a-z])|[_-]pwd?(?![a-z])|pwd$"
_SECRET_NAME = re.compile(
    rf"{_PASSWORD}|secret|token(?![a-z])|credential|webhook|(?<![a-z])(?:auth|authorization|pat|ak|sk)$"
    r"|(?:api|access|private|app|license|encryption|signing|auth|master|account)[_-]?key",
    re.IGNORECASE,
)
_KEY_NAME = re.compile(r"(?<![a-z])key$", re.IGNORECASE)
_COLUMN_NAME = re.compile(r"(?:partition|primary|sort|join|group|cache|object|s3|row|shard|pt)_key$", re.I)
_ABOUT_A_SECRET = re.compile(
    r"(?:file|path|dir|name|days|ttl|length|stdin|bucket|host|user|(?:token|auth)_url)$|^oldpwd$"
    r"|[_.-](?:count|type|table|column|size|num)$",
    re.IGNORECASE,
)
_SWITCH = re.compile(r"|[01]|true|false|yes|no|on|off|none", re.IGNORECASE)
_PATH = re.compile(r"(?:~|\.{0,2})/[\w.-]+/[\w./-]+|~/[\w.-]+")
_VALUE = r"""(?:'(?P<single>[^']+)'|"(?P<double>[^"$`]+)"|(?P<bare>(?:\\.|[^\s'"$`;&|<>()\\])+))"""
_NAMED = [
    re.compile(rf"""(?<![\w$.-])[-.]*(?P<name>[A-Za-z_][\w.-]*)(?:=(?!=)| ?= (?=['"])){_VALUE}"""),
    re.compile(rf"(?<!\S)--(?!no-|ask-)(?P<name>[\w-]*(?:pass\w*|token|secret|key)) +(?!-|\d*[<>]){_VALUE}"),
    re.compile(
        r"""(?:-H|--header) *['"](?P<name>[\w-]+): *(?! |Bearer |Basic |[Tt]oken )(?P<bare>[^'"$`]+)"""
    ),
    re.compile(r""""(?P<name>[\w.-]+)\\?" *: *\\?"(?P<double>[^"$`]+?)(?=\\?")"""),
]
_IN_PROSE = re.compile(
    r"(?i)(?:pass(?:word|wd)|token|secret|api.?key|密码)(?: *[:=：] *| is )(?!\$|\(not )(\S+)"
)
# Each with the variable that it gets, since the text gives it no name.
_SHAPES = {
    "URL_PASSWORD": r"://[^\s/:@]*:(?P<bare>[^\s/$`'\"][^\s/'\"]*)@",
    "AUTH_TOKEN": r"(?:\bBearer|Authorization: *(?:Basic|[Tt]oken)) +(?P<bare>[\w.~+/=-]{6,})",
    "MYSQL_PASSWORD": rf"\b(?:mysql|mariadb)[\w-]*\s(?:(?:[^|;&\n]|\\\n)*?\s)?-p{_VALUE}",
    "SSH_PASSWORD": rf"\bsshpass\s+-p\s*{_VALUE}",
    "REDIS_PASSWORD": rf"\bredis-cli\s(?:(?:[^|;&\n]|\\\n)*?\s)?-a\s*{_VALUE}",
    "CURL_PASSWORD": r"\bcurl\s(?:(?:[^|;&\n]|\\\n)*?\s)?(?:-u|--user)[ =]*['\"]?[^\s:'\"]+:"
    r"(?P<bare>[^\s'\"$`;&|]+)",
    "SLACK_HOOK": r"hooks\.slack\.com/services/(?P<bare>[\w/]+)",
    "SECRET_KEY": r"""\b(?:AKIA|LTAI)\w{12,}['"]?(?:,\s*['"]|:|\s+-[kp]\s+['"]?)(?P<bare>[\w/+]{20,})""",
    "ACCESS_KEY": r"\b(?P<bare>(?:AKIA|LTAI)[\w-]{12,})",
    "API_TOKEN": r"\b(?P<bare>(?:gh[pousr]_|github_pat_|glpat-|xox[abp]-|sk[-_]live[-_])[\w-]{12,})",
}
_PATTERNS = [*(("", each) for each in _NAMED), *((name, re.compile(each)) for name, each in _SHAPES.items())]
# What stands where a value would: a format's field, a pattern, or the other side of a join.
_NO_VALUE = re.compile(r"%s?|\{[^{}]*\}|\?|\[\^.*|\.[*+].*|[A-Za-z]\w?\.\w*(?:token|secret|key|password)")
NOT_COPIED = "(not copied)"
_SHORTEST_TELLING = 6  # a shorter secret would be found in innocent words


def is_secret(name: str, value: str) -> bool:
    return is_named_as_secret(name, value) or holds_secret(value)


def holds_secret(text: str) -> bool:
    return replace_secrets(text, lambda name, value: "") != text


def without_secrets(text: str) -> str:
    """For prose, where nothing needs their values."""
    text = replace_secrets(text, lambda name, value: "${env:_}").replace("${env:_}", NOT_COPIED)
    return _IN_PROSE.sub(lambda found: found[0].removesuffix(found[1]) + NOT_COPIED, text)


class Credentials:
    """Gives each different secret a variable of its own."""

    def __init__(self) -> None:
        self._values: dict[str, str] = {}

    def reference(self, name: str, value: str) -> str:
        stem = re.sub(r"\W+|^(?=\d)", "_", name, flags=re.ASCII)
        if stem == "PWD":  # every shell sets that one
            stem = "PASSWORD"
        variable, number = stem, 1
        while self._values.setdefault(variable, value) != value:
            number += 1
            variable = f"{stem}_{number}"
        return f"${{env:{variable}}}"

    def conceal(self, text: str) -> str:
        """For a command: the secrets that it gives away itself, and those met before."""
        text = replace_secrets(text, lambda name, value: self.reference(name.upper(), value))
        return self.conceal_repeats(text, self._values)

    def conceal_repeats(self, text: str, variables: Iterable[str]) -> str:
        for variable in variables:
            value = self._values.get(variable, "")
            if len(value) >= _SHORTEST_TELLING and any(not sign.islower() for sign in value):
                text = re.sub(rf"(?<![\w:]){re.escape(value)}(?!\w)", f"${{env:{variable}}}", text)
        return text

    def conceal_in_prose(self, text: str) -> str:
        return self.conceal(without_secrets(text))


def variables_in(text: str) -> list[str]:
    return list(dict.fromkeys(ENV_REFERENCE.findall(text)))


def passed_on(variables: Iterable[str]) -> dict[str, str]:
    """As a node's `env`, so that a task fails at once without them, and alerts mask them."""
    return {variable: f"${{env:{variable}}}" for variable in variables}


def is_named_as_secret(name: str, value: str) -> bool:
    if _SWITCH.fullmatch(value) or _NO_VALUE.fullmatch(value) or _ABOUT_A_SECRET.search(name):
        return False
    if name.upper() == "PWD" and value.startswith(("/", "~", ".")):
        return False
    if _PATH.fullmatch(value) and ("." in value or value.islower()):
        return False
    if (
        _KEY_NAME.search(name)
        and not _COLUMN_NAME.search(name)
        and len(value) >= (16 if len(name) == 3 else 6)
    ):
        return True
    return bool(_SECRET_NAME.search(name))


def replace_secrets(text: str, replacement: Callable[[str, str], str]) -> str:
    """`replacement` takes a name and the secret."""

    def replace(shape: str, found: re.Match[str]) -> str:
        groups = found.groupdict()
        group = next(each for each in ("single", "double", "bare") if groups.get(each))
        name, value = groups.get("name"), found[group]
        if "${env:" in value or _NO_VALUE.fullmatch(value):
            return found[0]
        if name is None or is_named_as_secret(name, value):
            new = replacement(name or shape, value)
        else:
            new = replace_secrets(value, replacement)  # as in --url=https://host/?token=...
        return (
            found.string[found.start() : found.start(group)]
            + new
            + found.string[found.end(group) : found.end()]
        )

    for shape, pattern in _PATTERNS:
        text = pattern.sub(partial(replace, shape), text)
    return text
