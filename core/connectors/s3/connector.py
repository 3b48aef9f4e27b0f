"""Registers the connection type `s3`."""

from dawnline.core.connectors.shared.buckets import BucketConnector


class S3Connector(BucketConnector):
    """Connects to buckets that have the S3 API."""

    name = "s3"
    keys_path = f"{__package__}.keys:S3Section"
    prober_path = f"{__package__}.prober:open_prober"


CONNECTOR = S3Connector()
