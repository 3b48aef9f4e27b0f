"""Connects Dawnline to Alibaba Cloud OSS-HDFS."""
