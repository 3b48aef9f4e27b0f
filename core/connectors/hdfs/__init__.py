"""The connector for HDFS."""
