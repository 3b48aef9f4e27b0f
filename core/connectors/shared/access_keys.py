"""Finds the access key of an Alibaba Cloud service, which users may write under several names."""

from collections.abc import Mapping

# `access_key` can name either part, so it is last in both lists. If `secret_key` is given too, `access_key`
# is the id. If `access_id` is given too, `access_key` is the secret, as in MaxCompute's own console.
_ID_NAMES = ("access_id", "access_key_id", "dlf.access-key-id", "access_key")
SECRET_NAMES = ("secret_key", "access_key_secret", "secret_access_key", "dlf.access-key-secret", "access_key")


def key_pair(settings: Mapping[str, str]) -> tuple[str, str]:
    """Return the access key's id and its secret. A part that is not given is an empty string."""
    id_name = next((name for name in _ID_NAMES if name in settings), "")
    secret_name = next((name for name in SECRET_NAMES if name in settings and name != id_name), "")
    return settings.get(id_name, ""), settings.get(secret_name, "")
