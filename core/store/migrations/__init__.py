"""Lists the stored formats, and migrates from each to the next."""

from pathlib import Path

from sqlalchemy import Connection

# The oldest is first. They are listed here so that opening an up-to-date database need not import Alembic.
FORMATS = ("0001", "0002", "0003", "0004", "0005", "0006", "0007", "0008", "0009")


def upgrade(connection: Connection, to: str = "head") -> None:
    """Migrate inside the caller's transaction, so that it happens wholly or not at all."""
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    command.upgrade(config, to)
