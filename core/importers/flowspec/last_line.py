"""Copies its input to the log, and returns the last line as results, as a DataWorks assignment node does.

For the line `eu,us`, the result `outputs` is `eu,us`, `items` is the list of `eu` and `us`, `item_0` is
`eu`, and `item_1` is `us`. A comma with a backslash before it does not split the line.
"""

import os
import re
import sys


def main() -> None:
    last_line = b""
    for line in sys.stdin.buffer:
        sys.stdout.buffer.write(line)
        sys.stdout.buffer.flush()
        last_line = line.strip()
    with open(os.environ["DAWNLINE_RESULT"], "ab") as results:
        results.write(b"outputs=%s\n" % last_line)
        for index, part in enumerate(re.split(rb"(?<!\\),", last_line)):
            item = part.replace(b"\\,", b",")
            results.write(b"items=%s\nitem_%d=%s\n" % (item, index, item))


if __name__ == "__main__":
    main()
