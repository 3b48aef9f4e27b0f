"""Gives hints about typing mistakes that change what YAML reads.

A hint starts with "; ", because it is added to the end of an error message. No hint quotes the user's text,
because that may be a secret.
"""

import re

LIST_HINT = "; write several as a list, with plain brackets and commas: [a, b]"
LIST_PUNCTUATION = re.compile("[,，、【［]")  # a comma, or a Chinese comma or bracket
INVISIBLE = re.compile("[\u200b\u2060\ufeff]")  # These come with text copied from chats and web pages.
_BAD_COLON = re.compile(r"\s*[\w.-]+(?:(?P<full_width>：)|:[^ \t])")  # key：value or key:value
_SPECIAL_SPACE = re.compile(r"[^\S \t]")  # any whitespace other than a space or a tab
_BACKSLASH_IN_DOUBLE_QUOTES = re.compile(r'(: |- |\[)"[^"]*\\[^"\\nt]')  # path: "C:\data"


def colon_hint(text: object) -> str:
    """Return a hint if the text was meant as `key: value`, or else an empty string."""
    found = _BAD_COLON.match(text) if isinstance(text, str) else None
    if found is None:
        return ""
    if found["full_width"]:
        return "; replace the full-width ： with ': '"
    return "; put a plain space after the key's colon"


def syntax_hint(line_before: str, line: str) -> str:
    """Return a hint for a syntax error. The parser often fails one line late, so both lines are checked."""
    indentation = line.removesuffix(line.lstrip())
    if "\t" in indentation:
        return "; indent with spaces, not tabs"
    if space := _SPECIAL_SPACE.search(line_before + line):
        return (
            f"; replace the special space U+{ord(space[0]):04X}"
            " on this line or the one before with a plain one"
        )
    if hidden := INVISIBLE.search(line):
        return f"; delete the invisible character U+{ord(hidden[0]):04X} on this line"
    if any(each.startswith(("<<<<<<< ", ">>>>>>> ")) for each in (line_before, line)):
        return "; resolve the merge conflict"
    if line.startswith("```"):
        return "; remove the Markdown fence"
    if hint := colon_hint(line) or colon_hint(line_before):
        return f"{hint}, on this line or the one before"
    if re.search("[，｛｝［］【】]", line):
        return "; YAML needs plain commas and brackets, not full-width ones"
    if _BACKSLASH_IN_DOUBLE_QUOTES.search(line):
        return "; in double quotes a backslash begins an escape, so use single quotes"
    if any(sign in line for sign in ("${", "$[", "*", ": @")) or line.count(": ") > 1:
        return "; if this line holds text with ${ $[ * @ or ': ' in it, put that text in quotes"
    return ""
