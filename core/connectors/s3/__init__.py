"""Connects Dawnline to S3 buckets."""
