"""Hints for slips of the keyboard that change what YAML reads. None quotes the text: it may be a secret."""

import re

LIST_HINT = "; write several as a list, with plain brackets and commas: [a, b]"
LIST_SIGNS = re.compile("[,，、【［]")
INVISIBLE = re.compile("[\u200b\u2060\ufeff]")  # they come along with text from chats and web pages
_BAD_COLON = re.compile(r"\s*[\w.-]+(?:(：)|:[^ \t])")


def colon_hint(text: object) -> str:
    """For text that was meant as `key: value`. Empty for anything else."""
    found = _BAD_COLON.match(text) if isinstance(text, str) else None
    if found is None:
        return ""
    return (
        "; replace the full-width ： with ': '" if found[1] else "; put a plain space after the key's colon"
    )


def syntax_hint(before: str, written: str) -> str:
    """The parser often stumbles one line after the slip, so the line before counts too."""
    if "\t" in written[: len(written) - len(written.lstrip())]:
        return "; indent with spaces, not tabs"
    if odd := re.search(r"[^\S \t]", before + written):
        return (
            f"; replace the special space U+{ord(odd[0]):04X} on this line or the one before with a plain one"
        )
    if hidden := INVISIBLE.search(written):
        return f"; delete the invisible character U+{ord(hidden[0]):04X} on this line"
    if any(line.startswith(("<<<<<<< ", ">>>>>>> ")) for line in (before, written)):
        return "; resolve the merge conflict"
    if written.startswith("```"):
        return "; remove the Markdown fence"
    if hint := colon_hint(written) or colon_hint(before):
        return f"{hint}, on this line or the one before"
    if re.search("[，｛｝［］【】]", written):
        return "; YAML needs plain commas and brackets, not full-width ones"
    if re.search(r'(: |- |\[)"[^"]*\\[^"\\nt]', written):
        return "; in double quotes a backslash begins an escape, so use single quotes"
    if any(sign in written for sign in ("${", "$[", "*", ": @")) or written.count(": ") > 1:
        return "; if this line holds text with ${ $[ * @ or ': ' in it, put that text in quotes"
    return ""
