"""Reads the comments that add a table or leave one out, such as `--@extra_input=a, b`."""

import re
from collections.abc import Iterator, Mapping

from sqlglot.tokenizer_core import Token

from dawnline.core.common.names import closest_name
from dawnline.core.sql.dialects import ANY
from dawnline.core.sql.lineage.result import TableOverride, UnreadableSqlError
from dawnline.core.sql.lineage.variables import mask_variables, table_name, unmask_variables

_COMMENT = re.compile(
    r"/\*.*?\*/"  # a block comment, which is stepped over
    r"|--[ \t]*@(?P<key>[\w-]+)[^\S\n]*(?P<separator>[=＝:：])(?P<names>[^\n]*)"  # --@key=a, b
    r"|--[^\n]*",  # any other line comment
    re.DOTALL,
)
_KEYS = ("extra_input", "extra_output", "exclude_input", "exclude_output")


def find_overrides(script: str, tokens: list[Token], values: Mapping[str, str]) -> Iterator[TableOverride]:
    """Yield one override for each table. Search only between tokens, so that strings do not count."""
    if "@" not in script:
        return
    starts = [0, *(token.end + 1 for token in tokens)]
    ends = [*(token.start for token in tokens), len(script)]
    for start, end in zip(starts, ends, strict=True):
        for comment in _COMMENT.finditer(script, start, end):
            yield from _read_comment(comment, values)


def _read_comment(comment: re.Match[str], values: Mapping[str, str]) -> Iterator[TableOverride]:
    written = comment["key"]
    separator = comment["separator"]
    key = closest_name(written, _KEYS, cutoff=0.85) if written else None
    if key is None:
        return
    line = comment.string.count("\n", 0, comment.start()) + 1
    if key != written.lower() or separator not in "=＝":
        raise UnreadableSqlError(
            line, f"--@{written}{separator} would be a plain comment; did you mean --@{key}=?"
        )
    listed = re.split(r";|；|--", comment["names"])[0]
    listed = mask_variables(unmask_variables(listed), values, ANY)
    for name in re.findall(r"[^\s,，]+", re.sub("[`\"']", "", listed)):
        yield TableOverride(key, table_name(name), line)
