"""The connector for Alibaba Cloud OSS buckets."""
