"""Checks that the installed version of a driver has the private attributes that a connector uses."""

from dawnline.core.common.errors import RefusedError


def require_private_names(package: str, owner: object, *names: str) -> None:
    """Raise RefusedError unless `owner` has each of these attributes.

    Without this check, setting an attribute that a newer driver has dropped would silently have no effect.
    """
    for name in names:
        if not hasattr(owner, name):
            raise RefusedError(
                f"this version of {package} is not supported, because it has no {name}:"
                " install the version that Dawnline requires"
            )
