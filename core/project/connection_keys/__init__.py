"""The keys of each connection type."""

from dawnline.core.project.connection_keys import buckets, databases, file_servers, hadoop, kafka, warehouses
from dawnline.core.project.connection_keys.base import ConnectionSection

CONNECTION_TYPES: dict[str, type[ConnectionSection]] = {
    "duckdb": databases.FileDatabaseSection,
    "sqlite": databases.FileDatabaseSection,
    "postgres": databases.ServerDatabaseSection,
    "mysql": databases.ServerDatabaseSection,
    "maxcompute": warehouses.MaxComputeSection,
    "paimon": warehouses.PaimonSection,
    "ftp": file_servers.FtpSection,
    "sftp": file_servers.SftpSection,
    "s3": buckets.S3Section,
    "oss": buckets.OssSection,
    "hdfs": hadoop.HdfsSection,
    "oss_hdfs": hadoop.OssHdfsSection,
    "kafka": kafka.KafkaSection,
}
