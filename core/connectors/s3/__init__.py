"""The connector for S3 buckets."""
