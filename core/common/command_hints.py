"""Writes the commands that messages suggest, so that they can be pasted into a shell."""

import os
import shlex


def command_line(*words: str) -> str:
    """Return `dawnline` with these arguments."""
    return " ".join(["dawnline", *map(_quoted, words)])


def command_for_id(verb: str, instance_id: str) -> str:
    """Return a command such as `dawnline rerun ID`."""
    if instance_id.startswith("-"):  # Without `--`, this id would be read as an option.
        return command_line(verb, "--", instance_id)
    return command_line(verb, instance_id)


def _quoted(word: str) -> str:
    """Quote a word. Control characters cannot be shown, so they are written as in `$'a\\x1b'`."""
    if word.isprintable():
        return shlex.quote(word)
    return "$'" + "".join(map(_escaped, word)) + "'"


def _escaped(character: str) -> str:
    if character.isprintable() and character not in "'\\":
        return character
    return "".join(f"\\x{byte:02x}" for byte in os.fsencode(character))
