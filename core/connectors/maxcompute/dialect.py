"""Describes the SQL of MaxCompute. It has the quotes and commands of Hive, and a grammar like Spark's."""

from dataclasses import replace

from dawnline.core.sql.dialects import SPARK

DIALECT = replace(SPARK, name="maxcompute")
