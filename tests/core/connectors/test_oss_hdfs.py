from tests.servers.running import HOST

EMPTY = {"/": None}
LANDED = {"/": None, "/day": None, "/day/a": 1, "/day/b": 1, "/day/z": None, "/day/z/订单 #1%41?.csv": 3}
FILE = "day/z/订单 #1%41?.csv"


def test_a_file_arrives_and_is_not_a_folder(oss_hdfs):
    paths = (FILE, f"/{FILE}", f"{FILE}/", "day/", "day")
    sights = oss_hdfs({"files": EMPTY, "path": FILE}, *({"files": LANDED, "path": each} for each in paths))
    assert [each["ready"] for each in sights] == [False, True, True, False, True, False]
    assert [each["detail"] for each in sights[:2]] == ["not there", "a file of 3 bytes"]


def test_fingerprints_follow_a_file_and_every_page_of_a_folder(oss_hdfs):
    grown = LANDED | {f"/{FILE}": 4}
    steps = [{"files": files, "path": path} for path in (FILE, "day/") for files in (LANDED, LANDED, grown)]
    marks = [each["fingerprint"] for each in oss_hdfs(*steps)]
    assert marks[0] == marks[1] != marks[2]
    assert marks[3] == marks[4] != marks[5]


def test_faults_are_never_absence(oss_hdfs):
    faults = {
        "InvalidAccessKeyId": {"access_key": "wrong"},
        "Permission denied": {"user": "guest"},
        "connect": {"is_down": True},
        "bucket lake": {"files": {}},
        "is empty": {"secret_key": ""},
    }
    outcomes = oss_hdfs(*({"files": EMPTY, "path": FILE} | each for each in faults.values()))
    for cause, outcome in zip(faults, outcomes, strict=True):
        assert cause in outcome["error"]


def test_the_environment_does_not_redirect_it_and_no_log_is_left(oss_hdfs, tmp_path):
    outcomes = oss_hdfs({"files": EMPTY}, OSS_ENDPOINT=f"{HOST}:1", OSS_ACCESS_ID="wrong")
    assert outcomes == ["the bucket lake"]
    assert list(tmp_path.iterdir()) == []
