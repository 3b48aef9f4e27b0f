import json
from contextlib import closing
from urllib.parse import urlsplit

import pytest

from dawnline.core.interfaces.prober import ProbeError, ProbeResult
from tests.servers.file_servers import OSS_DOMAIN, PASSWORD
from tests.servers.running import driver


def test_a_folder_object_can_be_demanded(s3):
    s3.put("day/!a")
    assert s3.probe("day/").ready
    assert s3.probe("day/", folder_object=True) == ProbeResult(
        False, "objects under the prefix, but no folder object"
    )
    s3.put("day/")
    assert s3.probe("day/", folder_object=True).ready


def test_a_folder_with_an_object_of_its_own_still_changes_with_its_files(s3):
    s3.put("day/")
    s3.put("day/a", "1")
    first = s3.probe("day/", watch=True, folder_object=True)
    s3.put("day/a", "2")
    assert s3.probe("day/", watch=True, folder_object=True).fingerprint != first.fingerprint


@pytest.mark.parametrize("path", ["a", "a/", "/"])
def test_a_missing_bucket_is_not_absence(s3, path):
    with pytest.raises(ProbeError, match="NoSuchBucket"):
        s3.using(bucket="other").probe(path)


def test_a_path_has_no_scheme_or_bucket(s3):
    s3.put("a")
    bucket = s3.settings["bucket"]
    assert s3.probe("/a").ready
    assert "leave out the bucket's name" in s3.probe(f"{bucket}/a").detail
    with pytest.raises(ProbeError, match="no scheme or bucket"):
        s3.probe(f"s3://{bucket}/a")


def test_an_empty_key_does_not_fall_back_to_the_machines_login(oss):
    with pytest.raises(ProbeError, match="is empty"):
        oss.using(access_key="", secret_key="").probe("a")


def test_the_makers_spellings_log_in(oss):
    spelled = oss.using(
        access_key=None, secret_key=None, access_key_id="shop-key", access_key_secret=PASSWORD
    )
    assert spelled.probe("a") == ProbeResult(False, "not there")


def test_oss_names_the_bucket_in_the_host(oss, monkeypatch):
    """MinIO stands in as the proxy too, so that no name has to resolve."""
    oss.put("a")
    monkeypatch.setenv("http_proxy", oss.settings["endpoint"])
    named = oss.using(endpoint=f"http://{OSS_DOMAIN}")
    assert named.probe("a").ready
    with named.open() as prober:
        url = prober._client.generate_presigned_url("list_objects_v2", {"Bucket": "lake"})
    assert urlsplit(url).hostname == f"lake.{OSS_DOMAIN}"


def test_oss_at_localhost_names_the_bucket_in_the_path(oss):
    oss.put("a")
    assert oss.using(endpoint=f"http://localhost:{urlsplit(oss.settings['endpoint']).port}").probe("a").ready


def test_a_login_that_may_only_read_finds_a_file_but_cannot_tell_absence(s3):
    s3.put("a")
    rule = {"Effect": "Allow", "Action": ["s3:GetObject"], "Resource": ["arn:aws:s3:::*"]}
    session = driver("boto3").Session("shop-key", PASSWORD, region_name="us-east-1")
    with closing(session.client("sts", endpoint_url=s3.settings["endpoint"])) as tokens:
        keys = tokens.assume_role(
            RoleArn="arn:aws:iam::000000000000:role/reader",
            RoleSessionName="reader",
            Policy=json.dumps({"Version": "2012-10-17", "Statement": [rule]}),
        )["Credentials"]
    reader = s3.using(
        access_key=keys["AccessKeyId"], secret_key=keys["SecretAccessKey"], session_token=keys["SessionToken"]
    )
    assert reader.probe("a").ready
    with pytest.raises(ProbeError, match="AccessDenied"):
        reader.probe("b")
