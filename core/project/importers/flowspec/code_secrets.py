"""Finding the secrets in a node's code, by the rules of its language. Each becomes `${env:NAME}`."""

import re

from dawnline.core.project.importers.credentials import (
    Credentials,
    is_named_as_secret,
    replace_secrets,
    variables_in,
    without_secrets,
)

_STRING = r"""(?P<quote>'{3}|"{3}|['"])(?P<text>(?:\\[\s\S]|[^\\])*?)(?P=quote)"""
_PYTHON = re.compile(rf"(?P<comment>#.*)|{_STRING}")
_SQL = re.compile(
    rf"(?P<comment>--.*|/\*[\s\S]*?\*/)|(?P<setting>(?i:\bset\s+\w+\.[\w.]+)\s*=[^;'\"]+)|{_STRING}"
)
# What comes just before a string that is the value of a name.
_PYTHON_NAME = re.compile(
    r"""(?:([\w.-]+)(?:['"]\]?|: *str)? *=|['"]([\w.-]+)['"] *:|(?:getenv|environ\.get)\(['"](\w+)['"],)"""
    r"\s*[rub]?\Z"
)
# In SQL a bare name is a column, and `token = 'x'` compares it.
_SQL_NAME = re.compile(
    r"""(?i)(?:['"]([\w.-]+)['"] *=|\bset +(\w+\.[\w.]+) *="""
    r"|\b(password|identified by|access_?(?:id|key)\w*) *=?)\s*\Z"
)
_AFTER_KEY_ID = re.compile(r"""\b(?:AKIA|LTAI)\w{12,}['"],\s*\Z""")  # as in ODPS('id', 'secret')
_SHELL_COMMENT = re.compile(r"(?m)^([ \t]*#.*)")
_LONGEST_NAME = 120


def conceal_code(code: str, extension: str, credentials: Credentials) -> str:
    """Code of no known language is searched as a program's and as a shell's."""
    if extension == ".sql":
        code = _in_strings(code, _SQL, _SQL_NAME, credentials)
    elif extension != ".sh":
        code = _in_strings(code, _PYTHON, _PYTHON_NAME, credentials)
    if extension not in (".sql", ".py", ".json"):
        parts = enumerate(_SHELL_COMMENT.split(code))
        code = "".join(without_secrets(part) if n % 2 else _in_words(part, credentials) for n, part in parts)
    return credentials.conceal_repeats(code, variables_in(code))


def _in_words(text: str, credentials: Credentials) -> str:
    return replace_secrets(text, lambda name, value: credentials.reference(name.upper(), value))


def _in_strings(code: str, pieces: re.Pattern[str], naming: re.Pattern[str], credentials: Credentials) -> str:
    def concealed(piece: re.Match[str]) -> str:
        if piece["comment"]:
            return without_secrets(piece[0])
        if not piece["quote"]:
            return _in_words(piece[0], credentials)
        text, before = piece["text"], code[max(0, piece.start() - _LONGEST_NAME) : piece.start()]
        found = naming.search(before)
        name = "".join(found.groups("")).upper().replace("IDENTIFIED BY", "PASSWORD") if found else ""
        if _AFTER_KEY_ID.search(before) and re.fullmatch(r"[\w/+]{20,}", text):
            name = "SECRET_KEY"
        if name and "${" not in text and is_named_as_secret(name, text):
            text = credentials.reference(name, text)
        return piece["quote"] + _in_words(text, credentials) + piece["quote"]

    return pieces.sub(concealed, code)
