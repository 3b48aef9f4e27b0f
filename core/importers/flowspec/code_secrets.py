"""Finds the secrets in a node's code by the rules of its language, and replaces them with `${env:NAME}`."""

import re
from itertools import zip_longest

from dawnline.core.importers.credentials import (
    Credentials,
    is_named_as_secret,
    replace_secrets,
    variables_in,
    without_secrets,
)

_STRING = r"""(?P<quote>'{3}|"{3}|['"])(?P<text>(?:\\[\s\S]|[^\\])*?)(?P=quote)"""  # in one or three quotes
# These two match the pieces of code that may hold a secret.
_PYTHON_PIECE = re.compile(rf"(?P<comment>#.*)|{_STRING}")
_SQL_PIECE = re.compile(
    r"(?P<comment>--.*|/\*[\s\S]*?\*/)"  # -- text or /* text */
    r"|(?P<setting>(?i:\bset\s+\w+\.[\w.]+)\s*=[^;'\"]+)"  # set fs.secret=value
    rf"|{_STRING}"
)
# These two match the name just before a string.
_PYTHON_NAME = re.compile(
    r"""(?:([\w.-]+)(?:['"]\]?|: *str)? *="""  # name =, name: str = or config["name"] =
    r"""|['"]([\w.-]+)['"] *:"""  # "name":
    r"""|(?:getenv|environ\.get)\(['"](\w+)['"],)"""  # getenv("name",
    r"\s*[rub]?\Z"  # the string's prefix, as in r"..."
)
# In SQL most names without quotes are columns. So `token = 'x'` is a comparison, and does not match.
_SQL_NAME = re.compile(
    r"""(?i)(?:['"]([\w.-]+)['"] *="""  # 'name' =
    r"|\bset +(\w+\.[\w.]+) *="  # set fs.name =
    r"|\b(password|identified by|access_?(?:id|key)\w*) *=?)"  # identified by
    r"\s*\Z"
)
_AFTER_KEY_ID = re.compile(r"""\b(?:AKIA|LTAI)\w{12,}['"],\s*\Z""")  # as in ODPS('id', 'secret')
_SHELL_COMMENT = re.compile(r"(?m)^([ \t]*#.*)")
_LONGEST_NAME = 120  # This many characters before a string are searched for its name.


def conceal_code(code: str, extension: str, credentials: Credentials) -> str:
    """Replace the secrets. Code in an unknown language is searched both as Python and as shell."""
    if extension == ".sql":
        code = _conceal_in_strings(code, _SQL_PIECE, _SQL_NAME, credentials)
    elif extension != ".sh":
        code = _conceal_in_strings(code, _PYTHON_PIECE, _PYTHON_NAME, credentials)
    if extension not in (".sql", ".py", ".json"):
        parts = _SHELL_COMMENT.split(code)  # Commands and comments alternate in this list.
        code = ""
        for commands, comment in zip_longest(parts[::2], parts[1::2], fillvalue=""):
            code += _conceal_in_text(commands, credentials) + without_secrets(comment)
    return credentials.conceal_repeats(code, variables_in(code))


def _conceal_in_text(text: str, credentials: Credentials) -> str:
    return replace_secrets(text, lambda name, value: credentials.reference(name.upper(), value))


def _conceal_in_strings(
    code: str, piece_pattern: re.Pattern[str], name_pattern: re.Pattern[str], credentials: Credentials
) -> str:
    """Replace the secrets in the strings and comments. `name_pattern` finds the name before a string."""

    def concealed(piece: re.Match[str]) -> str:
        if piece["comment"]:
            return without_secrets(piece[0])
        if not piece["quote"]:
            return _conceal_in_text(piece[0], credentials)
        text = piece["text"]
        before = code[max(0, piece.start() - _LONGEST_NAME) : piece.start()]
        found = name_pattern.search(before)
        name = "".join(found.groups("")) if found else ""  # Only one of the groups has matched.
        name = name.upper().replace("IDENTIFIED BY", "PASSWORD")
        if _AFTER_KEY_ID.search(before) and re.fullmatch(r"[\w/+]{20,}", text):
            name = "SECRET_KEY"
        if name and "${" not in text and is_named_as_secret(name, text):
            text = credentials.reference(name, text)
        return piece["quote"] + _conceal_in_text(text, credentials) + piece["quote"]

    return piece_pattern.sub(concealed, code)
