"""A loopback AWS for what moto lacks: paging, prices, capacity blocks, refusals and broken answers.

Replies are written from botocore's own service model, so a field that EC2 does not have is an error here.
"""

import json
import re
import threading
from collections import defaultdict
from collections.abc import Callable
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl
from xml.sax.saxutils import escape

import botocore.session

LISTS = {
    "DescribeInstanceTypes": "InstanceTypes",
    "DescribeInstanceTypeOfferings": "InstanceTypeOfferings",
    "DescribeAvailabilityZones": "AvailabilityZones",
    "DescribeSubnets": "Subnets",
    "DescribeSpotPriceHistory": "SpotPriceHistory",
    "DescribeCapacityReservations": "CapacityReservations",
    "DescribeCapacityBlockStatus": "CapacityBlockStatuses",
    "GetProducts": "PriceList",
}
ROLE_KEYS = {"AccessKeyId": "ASIAROLEKEYID0000000", "SecretAccessKey": "role-secret", "SessionToken": "role-token"}
ZONES = ("zone-az1", "zone-az2")


@dataclass(frozen=True)
class Call:
    action: str  # IAM's name
    region: str  # that it was signed for
    access_key: str
    parameters: dict


@dataclass(frozen=True)
class Refuse:
    code: str
    status: int = 400
    message: str = "Refused."


@dataclass(frozen=True)
class Spoil:
    """The right reply, with status 200, after `change` has had its text."""

    change: Callable[[str], str]


class Hold:
    """Keeps a call waiting until `release` is set."""

    def __init__(self):
        self.reached, self.release = threading.Event(), threading.Event()


EMPTY_PAGE = object()  # no records, and a token for the page that was asked for


def instance_type(name, vcpus=8, memory_mib=32768, gpus=0, **more):
    record = {
        "InstanceType": name,
        "VCpuInfo": {"DefaultVCpus": vcpus, "DefaultThreadsPerCore": 2},
        "MemoryInfo": {"SizeInMiB": memory_mib},
        "ProcessorInfo": {"SupportedArchitectures": ["x86_64"]},
        "SupportedUsageClasses": ["on-demand", "spot"],
        "NetworkInfo": {"MaximumNetworkCards": 1, "MaximumNetworkInterfaces": 4, "Ipv4AddressesPerInterface": 15},
    }
    gpu = {"Name": "Z100", "Manufacturer": "NVIDIA", "Count": gpus, "MemoryInfo": {"SizeInMiB": 65536}}
    return {**record, **({"GpuInfo": {"Gpus": [gpu]}} if gpus else {}), **more}


def product(name, usd, **attributes):
    """One item of the Price List, which is a JSON string."""
    dimension = {"unit": "Hrs", "pricePerUnit": {"USD": usd}}
    return json.dumps(
        {
            "product": {"attributes": {"instanceType": name, "operatingSystem": "Linux", **attributes}},
            "terms": {"OnDemand": {"SKU.TERM": {"priceDimensions": {"SKU.TERM.RATE": dimension}}}},
        }
    )


def spot_price(name, zone_id, usd, hours_ago=1, **more):
    since = datetime.now(UTC) - timedelta(hours=hours_ago)
    record = {"InstanceType": name, "AvailabilityZoneId": zone_id, "SpotPrice": usd, "Timestamp": since}
    return {**record, "ProductDescription": "Linux/UNIX", **more}


def reservation(number, **more):
    return {
        "CapacityReservationId": f"cr-{number:03}",
        "CapacityBlockId": f"cb-{number:03}",
        "ReservationType": "capacity-block",
        "InstanceType": "p6e-gb200.36xlarge",
        "State": "active",
        "TotalInstanceCount": 18,
        "AvailableInstanceCount": 18,
        "EndDate": (datetime.now(UTC) + timedelta(days=3)).replace(hour=0, minute=0, second=0, microsecond=0),
        **more,
    }


def block_status(number, **more):
    totals = {"TotalCapacity": 18, "TotalAvailableCapacity": 18, "TotalUnavailableCapacity": 0}
    shares = [{"CapacityReservationId": f"cr-{number:03}", **totals}]
    record = {"CapacityBlockId": f"cb-{number:03}", "InterconnectStatus": "ok", "CapacityReservationStatuses": shares}
    return {**record, **totals, **more}


class FakeAws:
    """Every region gets the same answers. It starts with twelve types, z1.1xlarge to z1.12xlarge."""

    def __init__(self):
        self.url = ""
        self.page_size = 5
        self.calls = []
        self.script = defaultdict(list)  # by operation: what its next calls meet; None is the right reply
        self.always = {}  # by operation, or "*"
        self.records = {
            "DescribeAvailabilityZones": [{"ZoneName": f"name-{zone}", "ZoneId": zone} for zone in ZONES],
            "DescribeSubnets": [{"SubnetId": "subnet-1", "AvailabilityZone": "name-zone-az1"}],
            "DescribeCapacityReservations": [reservation(1)],
            "DescribeCapacityBlockStatus": [block_status(1)],
        }
        self.offer([instance_type(f"z1.{size}xlarge", 4 * size, 16384 * size, size) for size in range(1, 13)])

    def offer(self, types, usd="2.5", zones=ZONES):
        """Lists these types, each in every zone and at one price."""
        names = [record["InstanceType"] for record in types]
        self.records |= {
            "DescribeInstanceTypes": types,
            "DescribeInstanceTypeOfferings": [{"InstanceType": n, "Location": zone} for n in names for zone in zones],
            "GetProducts": [product(name, usd) for name in names],
            "DescribeSpotPriceHistory": [spot_price(name, zone, "0.9") for name in names for zone in zones],
        }

    def hold(self, operation):
        self.script[operation].append(hold := Hold())
        return hold

    def calls_to(self, operation):
        return [call for call in self.calls if call.action.endswith(f":{operation}")]

    def answer(self, headers, body):
        key, region, service = re.search(r"Credential=(.+?)/\d+/(.+?)/(.+?)/", headers["Authorization"]).groups()
        parameters = json.loads(body) if service == "pricing" else dict(parse_qsl(body))
        operation = parameters.get("Action") or headers["X-Amz-Target"].partition(".")[2]
        self.calls.append(Call(f"{service}:{operation}", region, key, parameters))
        planned = self.script[operation]
        event = planned.pop(0) if planned else self.always.get(operation) or self.always.get("*")
        if isinstance(event, Refuse):
            return event.status, _refusal(service, event)
        if isinstance(event, Hold):
            event.reached.set()
            event.release.wait(300)
        reply = _role() if service == "sts" else self._page(operation, parameters, event is EMPTY_PAGE)
        return 200, event.change(reply) if isinstance(event, Spoil) else reply

    def _page(self, operation, parameters, empty):
        records, start = self.records[operation], int(parameters.get("NextToken", "0").partition("-")[0])
        size = min(self.page_size, int(parameters["MaxResults"])) if "MaxResults" in parameters else len(records)
        end = start if empty else start + size
        page = {LISTS[operation]: records[start:end]}
        if end < len(records):
            page["NextToken"] = f"{end}-{len(self.calls)}"
        if operation == "GetProducts":
            return json.dumps(page)
        content = _xml(_ec2().operation_model(operation).output_shape, page)
        return f"<{operation}Response><requestId>1</requestId>{content}</{operation}Response>"


@cache
def _ec2():
    return botocore.session.get_session().get_service_model("ec2")


def _xml(shape, value):
    if shape.type_name == "structure":
        return "".join(_element(shape.members[name], name, item) for name, item in value.items())
    if shape.type_name == "list":
        return "".join(_element(shape.member, "item", item) for item in value)
    if isinstance(value, datetime):
        return value.isoformat()
    return str(value).lower() if isinstance(value, bool) else escape(str(value))


def _element(shape, name, value):
    tag = shape.serialization.get("name", name)
    return f"<{tag}>{_xml(shape, value)}</{tag}>"


def _role():
    keys = "".join(f"<{name}>{value}</{name}>" for name, value in ROLE_KEYS.items())
    result = f"<AssumeRoleResult><Credentials>{keys}</Credentials></AssumeRoleResult>"
    return f"<AssumeRoleResponse>{result}</AssumeRoleResponse>"


def _refusal(service, refusal):
    if service == "pricing":
        return json.dumps({"__type": refusal.code, "Message": refusal.message})
    error = f"<Error><Code>{refusal.code}</Code><Message>{escape(refusal.message)}</Message></Error>"
    return (
        f"<ErrorResponse>{error}</ErrorResponse>"
        if service == "sts"
        else f"<Response><Errors>{error}</Errors></Response>"
    )


@contextmanager
def fake_aws():
    """Set AWS_ENDPOINT_URL to its `url`."""
    fake = FakeAws()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            status, reply = fake.answer(self.headers, self.rfile.read(int(self.headers["Content-Length"])).decode())
            with suppress(ConnectionError):  # the caller may have been killed
                self.send_response(status)
                self.send_header("Content-Length", str(len(reply.encode())))
                self.end_headers()
                self.wfile.write(reply.encode())

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        fake.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield fake
        finally:
            server.shutdown()
