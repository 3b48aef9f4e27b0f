"""Registers the connection type `oss_hdfs`."""

from dawnline.core.connectors.shared.buckets import BucketConnector


class OssHdfsConnector(BucketConnector):
    """Connects to buckets of Alibaba Cloud OSS-HDFS."""

    name = "oss_hdfs"
    keys_path = f"{__package__}.keys:OssHdfsSection"
    prober_path = f"{__package__}.prober:open_prober"

    def missing_driver_message(self, error: ImportError) -> str:
        if error.name == "pyjindo._fs":
            return "JindoSDK has no build for this Python: use Python 3.11"
        return super().missing_driver_message(error)


CONNECTOR = OssHdfsConnector()
