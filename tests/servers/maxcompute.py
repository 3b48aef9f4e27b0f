"""The replies of MaxCompute's REST API, as its SDK reads them. It runs no SQL and checks no signature."""

import json
import re
from dataclasses import dataclass, field
from xml.etree import ElementTree
from xml.sax.saxutils import escape

_TIME = "Sat, 28 Feb 2026 03:00:00 GMT"


@dataclass
class Job:
    query: str
    hints: dict
    status: str  # Running, Success, Failed or Cancelled
    result: str
    guid: str


@dataclass
class MaxCompute:
    """Its one project is `shop`. A statement succeeds with no result, unless part of it is in `outcomes`."""

    endpoint: str = ""
    tables: dict = field(default_factory=dict)  # name: {partition key: type}
    partitions: dict = field(default_factory=dict)  # ((key, value), ...): when its data last changed
    outcomes: dict = field(default_factory=dict)  # text: (status, result)
    jobs: list = field(default_factory=list)
    faults: dict = field(default_factory=dict)  # a pattern for a path: the replies to give first

    @property
    def settings(self):
        return {
            "endpoint": self.endpoint,
            "project": "shop",
            "access_key": "key-id",
            "secret_key": "hunter2-key",
        }

    def __call__(self, request):
        path = request.path.removeprefix("/api")
        for pattern, replies in self.faults.items():
            if replies and re.search(pattern, path):
                return replies.pop()
        if "key-id" not in request.headers["Authorization"]:
            return error(401, "Unauthorized", "ODPS-0410051:Invalid credentials - accessKeyId not found")
        match path.split("/")[1:]:
            case ["tenants"]:
                return 200, json.dumps({"Tenant": {"Parameters": {}}})
            case ["projects", project, *_] if project != "shop":
                return error(404, "NoSuchObject", f"ODPS-0420111: Project not found - '{project}'.")
            case ["projects", _]:
                return 200, "<Project><Name>shop</Name></Project>", *_HEADERS
            case ["projects", _, "tables", name]:
                return self._table(name.lower(), request.query)
            case ["projects", _, "instances"] if request.method == "GET":
                numbers = [n for n, job in enumerate(self.jobs) if job.status == request.query["status"]]
                listed = "".join(f"<Instance><Name>job{number}</Name></Instance>" for number in numbers)
                return 200, f"<Instances><Marker></Marker>{listed}</Instances>"
            case ["projects", _, "instances"]:
                return self._submit(ElementTree.fromstring(request.body))
            case ["projects", _, "instances", name]:
                return self._instance(self.jobs[int(name.removeprefix("job"))], request)
        raise AssertionError(f"unexpected request: {request.method} {path}")

    def _table(self, name, query):
        if name not in self.tables:
            return error(404, "NoSuchObject", f"ODPS-0130131:Table not found - 'shop.{name}' table not found")
        wanted = tuple(re.findall(r"(\w+)='([^']*)'", query.get("partition", "")))
        if "partitions" in query:
            found = [spec for spec in self.partitions if spec[: len(wanted)] == wanted]
            at = int(query.get("marker", 0))
            columns = ["".join(f'<Column Name="{k}" Value="{v}"/>' for k, v in spec) for spec in found]
            page = "".join(f"<Partition>{each}</Partition>" for each in columns[at : at + 1])
            return 200, f"<Partitions><Marker>{at + 1 if found[at + 1 :] else ''}</Marker>{page}</Partitions>"
        if wanted:
            if wanted not in self.partitions:
                return error(404, "NoSuchObject", "The specified partition does not exist.")
            schema = {"createTime": 1, "lastModifiedTime": self.partitions[wanted], "partitionSize": 10}
            return 200, f"<Partition><Schema>{json.dumps(schema)}</Schema></Partition>"
        keys = [{"name": key, "type": kind} for key, kind in self.tables[name].items()]
        columns = [{"name": column, "type": kind} for column, kind in self._columns(name).items()]
        schema = escape(json.dumps({"columns": columns, "partitionKeys": keys}))
        return 200, f'<Table><Name>{name}</Name><Schema format="Json">{schema}</Schema></Table>'

    def _submit(self, document):
        query = document.findtext(".//Query")
        properties = {each.findtext("Name"): each.findtext("Value") for each in document.iter("Property")}
        outcome = next((each for text, each in self.outcomes.items() if text in query), None)
        hints = json.loads(properties["settings"])
        self.jobs.append(Job(query, hints, *(outcome or self._execute(query)), document.findtext(".//Guid")))
        return 201, "", ("Location", f"{self.endpoint}/projects/shop/instances/job{len(self.jobs) - 1}")

    def _execute(self, query):
        return "Success", ""

    def _columns(self, name):
        return {"id": "bigint"}

    def _instance(self, job, request):
        if request.method == "PUT":
            if job.status != "Running":
                return error(409, "InvalidStateSetting", "The instance has terminated.")
            job.status = "Cancelled"
            return 200, ""
        if "source" in request.query:
            return 200, f"<Job><Guid>{job.guid}</Guid></Job>"
        text = escape(job.result, {"\r": "&#13;"})  # XML would read a bare CR as a line feed.
        result = f'<Result Format="text">{text}</Result>' if "result" in request.query else ""
        task = f'<Task Type="SQL"><Name>AnonymousSQLTask</Name><Status>{job.status}</Status>{result}</Task>'
        tasks = f"<Tasks>{task}</Tasks>" if result or "taskstatus" in request.query else ""
        status = "Running" if job.status == "Running" else "Terminated"
        return 200, f"<Instance><Status>{status}</Status>{tasks}</Instance>", *_HEADERS


_HEADERS = [
    ("x-odps-owner", "data-eng"),
    *((name, _TIME) for name in ("x-odps-start-time", "x-odps-creation-time", "Last-Modified")),
]


def error(status, code, message):
    fields = f"<Code>{code}</Code><Message>{message}</Message><RequestId>1</RequestId><HostId>host</HostId>"
    return status, f"<Error>{fields}</Error>"
