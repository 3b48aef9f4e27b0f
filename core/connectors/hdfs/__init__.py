"""Connects Dawnline to HDFS."""
