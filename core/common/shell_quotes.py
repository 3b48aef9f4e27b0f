"""Finds the quoted parts of a shell command."""

import re

# This matches single-quoted strings, and also each construct in which an apostrophe does not start one.
QUOTING = re.compile(
    r"""
      \\.
    | (?<![^\s;&|(]) \# [^\n]*
    | (?<!<) <<-? [ \t]* ['"\\]? (?P<end>\w+) .*? ^\t*(?P=end)$
    | " (?: \\. | [^"\\] )* "
    | \$' (?: \\. | [^'\\] )* '
    | (?P<single> ' [^']* ' )
    """,
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)
