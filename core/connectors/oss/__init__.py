"""Connects Dawnline to Alibaba Cloud OSS buckets."""
