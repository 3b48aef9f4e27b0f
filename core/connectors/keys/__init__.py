"""The keys of each connection type."""

from dawnline.core.connectors.kafka import keys
from dawnline.core.connectors.keys import buckets, databases, file_servers, hadoop, warehouses
from dawnline.core.interfaces.connection_keys import ConnectionSection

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
    "kafka": keys.KafkaSection,
}
