"""Finds the single-quoted parts of a shell command, in which the shell expands no variable."""

import re

# The group `single` matches a single-quoted string. The other alternatives match the places where an
# apostrophe does not start such a string, so that a search steps over them.
QUOTING = re.compile(
    r"""
      \\.                                                        # an escaped character: \'
    | (?<![^\s;&|(]) \# [^\n]*                                   # a comment
    | (?<!<) <<-? [ \t]* ['"\\]? (?P<end>\w+) .*? ^\t*(?P=end)$  # a here-document: <<END ... END
    | " (?: \\. | [^"\\] )* "                                    # "text"
    | \$' (?: \\. | [^'\\] )* '                                  # $'text'
    | (?P<single> ' [^']* ' )                                    # 'text'
    """,
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)
