"""Finds the secrets that a task was given in the results that it returns."""

import os
from collections.abc import Mapping

from dawnline.core.common.masking import Mask, is_ordinary, secrets_in
from dawnline.core.common.secret_parts import SECRET_NAME
from dawnline.core.model.job import Job


def secret_of_job_in(job: Job, text: str) -> str | None:
    """Return the first `${env:NAME}` of the job whose value is in the text."""
    written = [*job.values.values(), *job.node.env.values(), repr(job.node.task)]
    return secret_in(secrets_in(written, os.environ), text)


def secret_in(secrets: Mapping[str, str], text: str) -> str | None:
    """Return the reference to a secret that is in the text. `secrets` maps each reference to its value.

    A short word or number, such as `prod` or `1`, can be in a result by chance. So it counts only if its
    name says that it is a secret, as `${env:DB_PASSWORD}` does.
    """
    distinctive = {
        reference: value
        for reference, value in secrets.items()
        if SECRET_NAME.search(reference) or not is_ordinary(value.strip())
    }
    return Mask(distinctive).first_whole_secret(text)
