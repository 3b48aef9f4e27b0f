"""Recognising passwords and tokens in imported text, and putting `${env:NAME}` in their place."""

import re
from collections.abc import Callable

from dawnline.core.project.references import ENV_REFERENCE

_PASSWORD = r"passw(?:or)?d|passphrase|(?<![a-z])(?:db|pg|ssh|ftp|smtp)?pass(?![a-z])|[_-]pwd?(?![a-z])|.pwd$"
_SECRET_NAME = re.compile(
    rf"{_PASSWORD}|secret|token(?![a-z])|credential|webhook|(?<![a-z])(?:auth|authorization|pat|ak|sk)$"
    r"|(?:api|access|private|app|license|encryption|signing|auth|master|account)[_-]?key",
    re.IGNORECASE,
)
_KEY_NAME = re.compile(r"(?<![a-z])key$", re.IGNORECASE)
_COLUMN_NAME = re.compile(r"(?:partition|primary|sort|join|group|cache|object|s3|row|shard|pt)_key$", re.I)
_ABOUT_A_SECRET = re.compile(
    r"(?:file|path|dir|name|days|ttl|length|stdin|bucket|host|user|(?:token|auth)_url)$|^(?:old)?pwd$", re.I
)
_SWITCH = re.compile(r"|[01]|true|false|yes|no|on|off|none", re.IGNORECASE)
_PATH = re.compile(r"(?:~|\.{0,2})/[\w.-]+/[\w./-]+|~/[\w.-]+")
_VALUE = r"""(?:'(?P<single>[^']+)'|"(?P<double>[^"$`]+)"|(?P<bare>(?:\\.|[^\s'"$`;&|<>()\\])+))"""
_NAMED = [
    re.compile(rf"(?<![\w$-])-*(?P<name>[A-Za-z_][\w.-]*)={_VALUE}"),
    re.compile(rf"(?<!\S)--(?!no-|ask-)(?P<name>[\w-]*(?:pass\w*|token|secret|key)) +(?!-|\d*[<>]){_VALUE}"),
    re.compile(r"""(?:-H|--header) *['"](?P<name>[\w-]+): *(?!Bearer |Basic |[Tt]oken )(?P<bare>[^'"$`]+)"""),
    re.compile(r""""(?P<name>[\w-]+)" *: *"(?P<double>[^"$`]+)(?=")"""),
]
_IN_PROSE = re.compile(
    r"(?i)(?:pass(?:word|wd)|token|secret|api.?key|密码)(?: *[:=：] *| is )(?!\$\{env:)(\S+)"
)
_SHAPES = [
    re.compile(r"://[^\s/:@]*:(?P<bare>[^\s/$`'\"][^\s/'\"]*)@"),
    re.compile(r"(?:\bBearer|Authorization: *(?:Basic|[Tt]oken)) +(?P<bare>[\w.~+/=-]{6,})"),
    re.compile(rf"\b(?:mysql|mariadb)[\w-]*\s(?:[^|;&]*?\s)?-p{_VALUE}"),
    re.compile(rf"\b(?:sshpass\s+-p|redis-cli\s(?:[^|;&]*?\s)?-a)\s*{_VALUE}"),
    re.compile(r"""\bcurl\s(?:[^|;&]*?\s)?(?:-u|--user)[ =]*['"]?[^\s:'"]+:(?P<bare>[^\s'"$`;&|]+)"""),
    re.compile(r"hooks\.slack\.com/services/(?P<bare>[\w/]+)"),
    re.compile(r"\b(?P<bare>(?:gh[pousr]_|github_pat_|glpat-|xox[abp]-|sk[-_]live[-_]|AKIA|LTAI)[\w-]{12,})"),
]
_SHORTEST_TELLING = 6  # a shorter secret would be found in innocent words


def is_secret(name: str, value: str) -> bool:
    return _is_named_as_secret(name, value) or holds_secret(value)


def holds_secret(text: str) -> bool:
    return _replace(text, lambda name, value: "") != text


class Credentials:
    """Gives each different secret a variable of its own."""

    def __init__(self) -> None:
        self._values: dict[str, str] = {}

    def reference(self, name: str, value: str) -> str:
        stem = re.sub(r"\W+|^(?=\d)", "_", name, flags=re.ASCII)
        variable, number = stem, 1
        while self._values.setdefault(variable, value) != value:
            number += 1
            variable = f"{stem}_{number}"
        return f"${{env:{variable}}}"

    def conceal(self, text: str) -> str:
        """For a command: the secrets that it gives away itself, and those met before."""
        text = _replace(text, lambda name, value: self.reference(name.upper(), value))
        for variable, value in self._values.items():
            if len(value) >= _SHORTEST_TELLING and any(not sign.islower() for sign in value):
                text = re.sub(rf"(?<![\w:]){re.escape(value)}(?!\w)", f"${{env:{variable}}}", text)
        return text

    def conceal_in_prose(self, text: str) -> str:
        return _IN_PROSE.sub(
            lambda found: found[0].removesuffix(found[1]) + "(not copied)", self.conceal(text)
        )


def variables_in(text: str) -> list[str]:
    return list(dict.fromkeys(ENV_REFERENCE.findall(text)))


def _is_named_as_secret(name: str, value: str) -> bool:
    if _SWITCH.fullmatch(value) or _ABOUT_A_SECRET.search(name):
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


def _replace(text: str, replacement: Callable[[str, str], str]) -> str:
    def replace(found: re.Match[str]) -> str:
        groups = found.groupdict()
        group = next(each for each in ("single", "double", "bare") if groups.get(each))
        name, value = groups.get("name"), found[group]
        if "${env:" in value:
            return found[0]
        if name is None or _is_named_as_secret(name, value):
            new = replacement(name or "secret", value)
        else:
            new = _replace(value, replacement)  # as in --url=https://host/?token=...
        return (
            found.string[found.start() : found.start(group)]
            + new
            + found.string[found.end(group) : found.end()]
        )

    for pattern in (*_NAMED, *_SHAPES):
        text = pattern.sub(replace, text)
    return text
