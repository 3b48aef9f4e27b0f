"""Stores the folders that deploys have fixed. Versions share the files that they have in common."""

import json
import zlib
from collections.abc import Iterable

from sqlalchemy import Connection, select

from dawnline.core.common.errors import DawnlineError
from dawnline.core.common.folder_copy import FolderCopy
from dawnline.core.store.database import batches, insert_rows
from dawnline.core.store.tables import DEPLOYED_FILE


def add(connection: Connection, copy: FolderCopy) -> None:
    """Store the files that are new. The folder's listing is stored as one more file."""
    contents = {digest: copy.files[path] for path, digest in copy.file_digests.items()}
    contents[copy.digest] = copy.listing
    for digests in batches(contents):
        query = select(DEPLOYED_FILE.c.digest).where(DEPLOYED_FILE.c.digest.in_(digests))
        new = set(digests).difference(connection.execute(query).scalars())
        rows = [(digest, zlib.compress(contents[digest], level=1)) for digest in new]
        insert_rows(connection, DEPLOYED_FILE, ("digest", "content"), rows)


def read(connection: Connection, digest: str) -> FolderCopy:
    listing = _contents(connection, [digest])
    if not listing:
        raise DawnlineError("the state does not hold the files of this version; deploy again")
    digests: dict[str, str] = json.loads(listing[digest])
    contents = _contents(connection, set(digests.values()))
    return FolderCopy({path: contents[each] for path, each in digests.items()})


def _contents(connection: Connection, digests: Iterable[str]) -> dict[str, bytes]:
    return {
        row.digest: zlib.decompress(row.content)
        for batch in batches(digests)
        for row in connection.execute(select(DEPLOYED_FILE).where(DEPLOYED_FILE.c.digest.in_(batch)))
    }
