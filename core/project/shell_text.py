"""Where the quotes are in a shell command."""

import re

# Single-quoted strings, and everything in which an apostrophe does not open one.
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
