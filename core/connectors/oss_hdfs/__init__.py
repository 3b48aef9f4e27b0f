"""The connector for Alibaba Cloud OSS-HDFS."""
