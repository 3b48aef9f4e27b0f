"""Writes the commands that messages suggest, so that they can be pasted into a shell."""

import os
import re
import shlex

# `--env` sets this variable for the whole process, so every child process stays in the environment.
ENVIRONMENT_VARIABLE = "DAWNLINE_ENV"
# This matches the start of a suggested command. `init` and `--help` are the same in every environment.
_SUGGESTED_COMMAND = re.compile(r"`dawnline(?=[ `])(?! (?:--env|--help|init)\b)")


def named_environment() -> str | None:
    """Return the environment that this process was started with. None means the default one."""
    return os.environ.get(ENVIRONMENT_VARIABLE)


def with_environment(text: str) -> str:
    """Add --env to each command that a message suggests. Without it, the command would act on the default."""
    if not named_environment():
        return text
    return _SUGGESTED_COMMAND.sub(lambda _: f"`{command_line()}", text)


def command_line(*words: str) -> str:
    """Return `dawnline` with these arguments, and with --env if this process has a named environment."""
    if name := named_environment():
        words = ("--env", name, *words)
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
