"""Finds passwords and tokens in imported text, and replaces them with `${env:NAME}`."""

import re
from collections.abc import Callable, Iterable
from functools import partial

from dawnline.core.common.env_references import ENV_REFERENCE

_SECRET_NAME = re.compile(
    r"passw(?:or)?d|passphrase"
    r"|(?<![a-z])(?:db|pg|ssh|ftp|smtp)?pass(?![a-z])"  # DB_PASS or PGPASS, but not BYPASS
    r"|[_-]pwd?(?![a-z])|pwd$"  # DB_PW or MYSQLPWD
    r"|secret|token(?![a-z])|credential|webhook"
    r"|(?<![a-z])(?:auth|authorization|pat|ak|sk)$"  # GITHUB_PAT or OSS_SK
    r"|(?:api|access|private|app|license|encryption|signing|auth|master|account)[_-]?key",  # API_KEY
    re.IGNORECASE,
)
_KEY_NAME = re.compile(r"(?<![a-z])key$", re.IGNORECASE)  # KEY or SSH_KEY, but not MONKEY
# A `key` with such a name identifies data, and is not a secret.
_COLUMN_NAME = re.compile(r"(?:partition|primary|sort|join|group|cache|object|s3|row|shard|pt)_key$", re.I)
# A variable with such a name says something about a secret, but does not hold the secret.
_ABOUT_A_SECRET = re.compile(
    r"(?:file|path|dir|name|days|ttl|length|stdin|bucket|host|user|(?:token|auth)_url)$"  # PASSWORD_FILE
    r"|^oldpwd$"  # the shell's previous folder
    r"|[_.-](?:count|type|table|column|size|num)$",  # TOKEN_TYPE
    re.IGNORECASE,
)
_EMPTY_OR_BOOLEAN = re.compile(r"|[01]|true|false|yes|no|on|off|none", re.IGNORECASE)
_PATH = re.compile(
    r"(?:~|\.{0,2})/[\w.-]+/[\w./-]+"  # /etc/app.key or ../keys/app
    r"|~/[\w.-]+"  # ~/.pgpass
)
_VALUE = (
    r"(?:'(?P<single>[^']+)'"  # 'value'
    r'|"(?P<double>[^"$`]+)"'  # "value", with no variable or command in it
    r"""|(?P<bare>(?:\\.|[^\s'"$`;&|<>()\\])+))"""  # value
)
# These patterns find a value with a name. The name decides whether the value is a secret.
_NAMED = [
    # NAME=value, --name=value or name = 'value'
    re.compile(rf"""(?<![\w$.-])[-.]*(?P<name>[A-Za-z_][\w.-]*)(?:=(?!=)| ?= (?=['"])){_VALUE}"""),
    # --password value
    re.compile(rf"(?<!\S)--(?!no-|ask-)(?P<name>[\w-]*(?:pass\w*|token|secret|key)) +(?!-|\d*[<>]){_VALUE}"),
    # -H 'X-Api-Key: value'
    re.compile(
        r"""(?:-H|--header) *['"](?P<name>[\w-]+): *(?! |Bearer |Basic |[Tt]oken )(?P<bare>[^'"$`]+)"""
    ),
    # "name": "value"
    re.compile(r""""(?P<name>[\w.-]+)\\?" *: *\\?"(?P<double>[^"$`]+?)(?=\\?")"""),
]
# This finds a secret in a sentence, as in "the password is x" or "token: x". 密码 is Chinese for password.
_IN_PROSE = re.compile(
    r"(?i)(?:pass(?:word|wd)|token|secret|api.?key|密码)"
    r"(?: *[:=：] *| is )"  # a colon, an equals sign or "is"
    r"(?!\$|\(not )(\S+)"  # the secret: the next word, unless it is a $variable or "(not copied)"
)
_OTHER_ARGUMENTS = r"(?:(?:[^|;&\n]|\\\n)*?\s)?"  # any words of the same command
# The text gives these secrets no name, so each pattern has the name of the variable to use.
_UNNAMED = {
    # https://user:secret@host
    "URL_PASSWORD": r"://[^\s/:@]*:(?P<bare>[^\s/$`'\"][^\s/'\"]*)@",
    # Bearer secret, or Authorization: Basic secret
    "AUTH_TOKEN": r"(?:\bBearer|Authorization: *(?:Basic|[Tt]oken)) +(?P<bare>[\w.~+/=-]{6,})",
    # mysql -psecret
    "MYSQL_PASSWORD": rf"\b(?:mysql|mariadb)[\w-]*\s{_OTHER_ARGUMENTS}-p{_VALUE}",
    # sshpass -p secret
    "SSH_PASSWORD": rf"\bsshpass\s+-p\s*{_VALUE}",
    # redis-cli -a secret
    "REDIS_PASSWORD": rf"\bredis-cli\s{_OTHER_ARGUMENTS}-a\s*{_VALUE}",
    # curl -u user:secret
    "CURL_PASSWORD": rf"\bcurl\s{_OTHER_ARGUMENTS}(?:-u|--user)[ =]*['\"]?[^\s:'\"]+:"
    r"(?P<bare>[^\s'\"$`;&|]+)",
    "SLACK_HOOK": r"hooks\.slack\.com/services/(?P<bare>[\w/]+)",
    # the secret that follows an access key of AWS (AKIA...) or Alibaba Cloud (LTAI...)
    "SECRET_KEY": r"""\b(?:AKIA|LTAI)\w{12,}['"]?(?:,\s*['"]|:|\s+-[kp]\s+['"]?)(?P<bare>[\w/+]{20,})""",
    "ACCESS_KEY": r"\b(?P<bare>(?:AKIA|LTAI)[\w-]{12,})",
    # a token of GitHub (ghp_...), GitLab (glpat-...), Slack (xoxb-...) or Stripe (sk_live_...)
    "API_TOKEN": r"\b(?P<bare>(?:gh[pousr]_|github_pat_|glpat-|xox[abp]-|sk[-_]live[-_])[\w-]{12,})",
}
# These are (default name, pattern) pairs. A pattern in _NAMED finds the name itself, so its default is empty.
_PATTERNS = [*(("", each) for each in _NAMED), *((name, re.compile(each)) for name, each in _UNNAMED.items())]
# These texts stand where a value would be, but are not values.
_NOT_A_VALUE = re.compile(
    r"%s?|\{[^{}]*\}|\?"  # a placeholder: %s, {name} or ?
    r"|\[\^.*|\.[*+].*"  # a regular expression: [^&]+ or .*
    r"|[A-Za-z]\w?\.\w*(?:token|secret|key|password)"  # the column b.token in a.token=b.token
)
NOT_COPIED = "(not copied)"
_SHORTEST_SEARCHED = 6  # A shorter secret would also be found inside ordinary words.


def is_secret(name: str, value: str) -> bool:
    return is_named_as_secret(name, value) or holds_secret(value)


def holds_secret(text: str) -> bool:
    return replace_secrets(text, lambda name, value: "") != text


def without_secrets(text: str) -> str:
    """Replace the secrets in a description or a comment, where nothing needs their values."""
    # Insert a reference first, because the later patterns skip references but could match NOT_COPIED.
    text = replace_secrets(text, lambda name, value: "${env:_}").replace("${env:_}", NOT_COPIED)
    return _IN_PROSE.sub(lambda found: found[0].removesuffix(found[1]) + NOT_COPIED, text)


class Credentials:
    """Chooses an environment variable for each different secret of one import."""

    def __init__(self) -> None:
        self._values: dict[str, str] = {}

    def reference(self, name: str, value: str) -> str:
        """Return the `${env:NAME}` for a secret. A number is added if another secret has the name."""
        # Make a valid variable name: db-pass becomes db_pass, and 2fa becomes _2fa.
        stem = re.sub(r"\W+|^(?=\d)", "_", name, flags=re.ASCII)
        if stem == "PWD":  # Every shell sets PWD to the current folder.
            stem = "PASSWORD"
        variable = stem
        number = 1
        while self._values.setdefault(variable, value) != value:
            number += 1
            variable = f"{stem}_{number}"
        return f"${{env:{variable}}}"

    def conceal(self, text: str) -> str:
        """Replace the secrets that the patterns find in a command, and repeats of earlier secrets."""
        text = replace_secrets(text, lambda name, value: self.reference(name.upper(), value))
        return self.conceal_repeats(text, self._values)

    def conceal_repeats(self, text: str, variables: Iterable[str]) -> str:
        """Replace the values of these variables wherever they appear, unless they may be ordinary words."""
        for variable in variables:
            value = self._values.get(variable, "")
            if len(value) >= _SHORTEST_SEARCHED and any(not character.islower() for character in value):
                text = re.sub(rf"(?<![\w:]){re.escape(value)}(?!\w)", f"${{env:{variable}}}", text)
        return text

    def conceal_in_prose(self, text: str) -> str:
        """Remove the secrets from a description, including repeats of secrets that were found earlier."""
        return self.conceal(without_secrets(text))


def variables_in(text: str) -> list[str]:
    """Return the NAME of each `${env:NAME}` in the text, without repeats."""
    return list(dict.fromkeys(ENV_REFERENCE.findall(text)))


def as_node_env(variables: Iterable[str]) -> dict[str, str]:
    """Return the variables as a node's `env`.

    The task then fails at once if one of them is not set, and alerts hide their values.
    """
    return {variable: f"${{env:{variable}}}" for variable in variables}


def is_named_as_secret(name: str, value: str) -> bool:
    """Return whether the name suggests a secret, and the value can be one."""
    if _EMPTY_OR_BOOLEAN.fullmatch(value) or _NOT_A_VALUE.fullmatch(value) or _ABOUT_A_SECRET.search(name):
        return False
    if name.upper() == "PWD" and value.startswith(("/", "~", ".")):
        return False
    # A file's path is not a secret. But a base64 secret such as /aB3/xY9 can look like a path,
    # so a path must also have a dot, or be in lower case.
    if _PATH.fullmatch(value) and ("." in value or value.islower()):
        return False
    # The name `key` alone is weaker evidence than `ssh_key`, so its value must be longer.
    shortest_key = 16 if len(name) == len("key") else 6
    if _KEY_NAME.search(name) and not _COLUMN_NAME.search(name) and len(value) >= shortest_key:
        return True
    return bool(_SECRET_NAME.search(name))


def replace_secrets(text: str, replacement: Callable[[str, str], str]) -> str:
    """Replace each secret with `replacement(name, secret)`."""

    def replace(default_name: str, found: re.Match[str]) -> str:
        groups = found.groupdict()
        group = next(each for each in ("single", "double", "bare") if groups.get(each))
        name = groups.get("name")
        value = found[group]
        if "${env:" in value or _NOT_A_VALUE.fullmatch(value):
            return found[0]
        if name is None or is_named_as_secret(name, value):
            new = replacement(name or default_name, value)
        else:
            new = replace_secrets(value, replacement)  # as in --url=https://host/?token=...
        return (
            found.string[found.start() : found.start(group)]
            + new
            + found.string[found.end(group) : found.end()]
        )

    for default_name, pattern in _PATTERNS:
        text = pattern.sub(partial(replace, default_name), text)
    return text
