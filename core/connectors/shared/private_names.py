"""Guards the places where a connector uses a private part of its driver."""

from dawnline.core.common.errors import RefusedError


def require_private_names(package: str, owner: object, *names: str) -> None:
    """Raise RefusedError unless `owner` has each of these attributes.

    Setting an attribute that the library no longer reads would otherwise do nothing, and give no error.
    """
    for name in names:
        if not hasattr(owner, name):
            raise RefusedError(
                f"this version of {package} is not supported, because it has no {name}:"
                " install the version that Dawnline requires"
            )
