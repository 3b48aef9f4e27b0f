"""Registers the connection type `oss`."""

from dawnline.core.connectors.shared.buckets import BucketConnector


class OssConnector(BucketConnector):
    """Connects to buckets of Alibaba Cloud OSS."""

    name = "oss"
    keys_path = f"{__package__}.keys:OssSection"
    prober_path = f"{__package__}.prober:open_prober"


CONNECTOR = OssConnector()
