"""The table in which a comparison stores its differences."""

import re


def difference_table(written: str | None, node: str) -> str:
    """Return the name that the user wrote, or else one made from the name of the node."""
    return written or "data_comparison_" + re.sub(r"\W", "_", node).lower()
