"""Defines the keys under a node's `sql`."""

from pydantic import Field

from dawnline.core.interfaces.keys.section import Section
from dawnline.core.interfaces.keys.values import Script, Word


class SqlSection(Section):
    """Names the SQL to run, and the connection to run it on."""

    connection: Word | None = Field(None, description="A connection in dawnline.yaml.")
    file: Word | None = Field(None, description="The path of the SQL file. Give this or `text`.")
    text: Script | None = Field(None, description="The SQL itself. Give this or `file`.")
    result: bool = Field(False, description="true: each column of the last query is a result.")
    parse: bool = Field(True, description="false: do not read parents and outputs from the SQL.")
    dialect: Word | None = Field(None, description="The dialect to read it in. Default: the connection's.")
