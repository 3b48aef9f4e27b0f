"""Names the environment, for the header and for the titles of dialogs."""

from dawnline.core.common.plain_text import one_line
from dawnline.core.workspace.views import Overview

# Reverse video stands out without colours too. This pink is readable on both black and white.
PROTECTED_STYLE = "bold reverse #d75f87"


def environment_label(overview: Overview) -> str:
    """Return a text such as "dev" or "prod · protected"."""
    name = one_line(overview.environment or "")
    return f"{name} · protected" if overview.protected else name
