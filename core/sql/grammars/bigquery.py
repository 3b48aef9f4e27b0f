"""Adapts sqlglot's grammar of BigQuery for lineage."""

from sqlglot.dialects.bigquery import BigQuery
from sqlglot.parsers.bigquery import BigQueryParser

from dawnline.core.sql.grammars.base import LineageParser


class _BigQueryLineageParser(LineageParser, BigQueryParser):
    pass


class BigQueryGrammar(BigQuery):
    """Parses the queries of BigQuery."""

    # BigQuery refuses a UNION without ALL or DISTINCT. Its tables are clear, so lineage still reads it.
    SET_OP_DISTINCT_BY_DEFAULT = dict.fromkeys(BigQuery.SET_OP_DISTINCT_BY_DEFAULT, True)
    SUPPORTS_USER_DEFINED_TYPES = True
    Parser = _BigQueryLineageParser
