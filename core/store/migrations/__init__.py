"""Lists the stored formats, and migrates from each to the next."""

from pathlib import Path

from sqlalchemy import Connection

from dawnline.core.store.tables import ENGINE, SCHEMA

# The oldest is first. They are listed here so that opening an up-to-date database need not import Alembic.
FORMATS = ("0001", "0002", "0003", "0004", "0005", "0006", "0007", "0008", "0009", "0010")


def create_newest_format(connection: Connection) -> None:
    """Fill an empty SQLite database with what the migrations would give it, in a tenth of their time."""
    SCHEMA.create_all(connection, checkfirst=False)
    connection.execute(ENGINE.insert().values(id=1, epoch=0, stamp=0, reshaped=0))
    connection.exec_driver_sql(
        "CREATE TABLE alembic_version"
        " (version_num VARCHAR(32) NOT NULL, CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num))"
    )
    connection.exec_driver_sql("INSERT INTO alembic_version VALUES (?)", (FORMATS[-1],))


def upgrade(connection: Connection, to: str = "head") -> None:
    """Migrate inside the caller's transaction, so that it happens wholly or not at all."""
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    command.upgrade(config, to)
