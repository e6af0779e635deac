"""List prices from AWS's public price files, which need no credentials.

A region's file runs to hundreds of megabytes. Its CSV form has a product and its price on one row, so it is read a row
at a time, where the JSON form would have to be joined by SKU.
"""

import csv
import os
import ssl
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from decimal import Decimal
from itertools import islice

import httpx2
from django.conf import settings

from planner.catalogue.aws import prices
from planner.catalogue.aws.account import CONNECT_SECONDS, READ_SECONDS
from planner.catalogue.aws.listings import Fetched, no_dollar_prices, read_each
from planner.catalogue.aws.records import Record
from planner.catalogue.failure import Failure

Progress = Callable[[int], object]  # hears how many rows have been read
LONGEST_LINE = 100_000  # characters; a real row has under 2,000
MOST_LINES_ABOVE_HEADER = 20  # real files have 5
MOST_PRICES = 50_000  # that one file may give, malformed ones included; a region has under 2,000 types
ROWS_A_REPORT = 20_000
FIRST_PAUSE_SECONDS = 0.5  # before a retry; each next one is twice as long
_RETRIED = (429, 500, 502, 503, 504)
_RATE_COLUMNS = ("TermType", "Unit", "PricePerUnit", "Currency")
# Each column that a product is told by, with the name that the Price List API has for it.
_EC2_COLUMNS = {
    "Instance Type": "instanceType",
    "Operating System": "operatingSystem",
    "Tenancy": "tenancy",
    "Pre Installed S/W": "preInstalledSw",
    "CapacityStatus": "capacitystatus",
}
_HYPERPOD_COLUMNS = {"usageType": "usagetype"}
_OPTIONAL_COLUMNS = {"MarketOption": "marketoption", "Location Type": "locationType", "Region Code": "regionCode"}
_SETTING = "NODEFIT_PRICE_FILES_URL"  # named in place of its value, which can hold a password


def on_demand_prices(region: str, progress: Progress) -> Fetched[tuple[str, Decimal]]:
    return _prices(prices.EC2, region, _EC2_COLUMNS, prices.ec2_type, progress)


def hyperpod_prices(region: str, progress: Progress) -> Fetched[tuple[str, Decimal]]:
    return _prices(prices.SAGEMAKER, region, _HYPERPOD_COLUMNS, prices.hyperpod_type, progress)


def _prices(
    service: str, region: str, columns: Mapping[str, str], type_of: Callable[[Record], str | None], progress: Progress
) -> Fetched[tuple[str, Decimal]]:
    if region.startswith("cn-"):
        raise no_dollar_prices(region)
    what = f"AWS's public price file for {service} in {region}"
    named = {**columns, **_OPTIONAL_COLUMNS}

    def read(row: Mapping[str, str]) -> tuple[str, Decimal] | None:
        attributes = {name: row[column] for column, name in named.items() if row.get(column)}
        is_whole = all(name in attributes for name in columns.values())  # volumes and transfers have no type
        if row["TermType"] != "OnDemand" or row["Currency"] != "USD" or not is_whole:
            return None
        if attributes.get("regionCode", region) != region:
            return None
        name = type_of(attributes)
        return prices.hourly_rate(name, row["PricePerUnit"], row["Unit"]) if name else None

    with _lines(f"/offers/v1.0/aws/{service}/current/{region}/index.csv", what) as lines:
        fetched = read_each(_rows(lines, (*_RATE_COLUMNS, *columns), what, progress), read, "", MOST_PRICES)
    if fetched.count > MOST_PRICES:
        raise _broken(what, f"has over {MOST_PRICES:,} prices")
    return fetched


def _rows(lines: Iterator[str], needed: tuple[str, ...], what: str, progress: Progress) -> Iterator[dict[str, str]]:
    reader = csv.reader(lines, strict=True)
    header = next((row for row in islice(reader, MOST_LINES_ABOVE_HEADER) if "SKU" in row), [])
    if not header:
        raise _broken(what, "is not a price list in CSV")
    if missing := [column for column in needed if column not in header]:
        raise _broken(what, f'has no column "{missing[0]}"')
    for count, row in enumerate(filter(None, reader), 1):
        if len(row) != len(header):
            raise _broken(what, "was cut off or unreadable")
        if count % ROWS_A_REPORT == 0:
            progress(count)
        yield dict(zip(header, row, strict=True))


@contextmanager
def _lines(path: str, what: str) -> Iterator[Iterator[str]]:
    """Every error leaves as a Failure, those met while the lines are read too."""
    try:
        with _client() as client, closing(_download(client, path)) as response:
            if response.status_code != httpx2.codes.OK:
                raise _refusal(response.status_code, what)
            response.encoding = "utf-8-sig"
            try:
                yield _split(response.iter_text())
            except (httpx2.HTTPError, csv.Error):
                raise _broken(what, "was cut off or unreadable") from None
    except (httpx2.HTTPError, httpx2.InvalidURL, OSError):
        fix = f"Check the network, any proxy and its certificate, and that {_SETTING} is unset or a whole URL."
        raise Failure("unreachable", f"{what} cannot be reached.", fix) from None


def _client() -> httpx2.Client:
    certificates = os.environ.get("REQUESTS_CA_BUNDLE")  # boto3 reads it too, so one variable serves a refresh
    return httpx2.Client(
        verify=ssl.create_default_context(cafile=certificates) if certificates else True,
        timeout=httpx2.Timeout(READ_SECONDS, connect=CONNECT_SECONDS),
        follow_redirects=True,
    )


def _download(client: httpx2.Client, path: str) -> httpx2.Response:
    """Retry-After is not followed: it could hold the region for hours."""
    request = client.build_request("GET", settings.REFRESH_PRICE_FILES_URL.rstrip("/") + path)
    for attempt in range(settings.REFRESH_ATTEMPTS - 1):
        with suppress(httpx2.NetworkError, httpx2.TimeoutException, httpx2.RemoteProtocolError):
            if (response := client.send(request, stream=True)).status_code not in _RETRIED:
                return response
            response.close()
        time.sleep(FIRST_PAUSE_SECONDS * 2**attempt)
    return client.send(request, stream=True)


def _split(pieces: Iterator[str]) -> Iterator[str]:
    """httpx2's own lines have no longest, and also end at form feeds."""
    rest = ""
    for piece in pieces:
        *lines, rest = (rest + piece).split("\n")
        yield from lines
        if len(rest) > LONGEST_LINE:
            raise csv.Error
    yield rest


def _refusal(status: int, what: str) -> Failure:
    if status in (403, 404):  # S3 gives either for a file that it lacks
        fix = f"Check any proxy and {_SETTING}. If AWS publishes none for the region, import your own prices."
        return Failure("no_price_file", f"{what} was not found (HTTP {status}).", fix)
    code = "throttled" if status == 429 else "aws_error"
    return Failure(code, f"{what} was refused (HTTP {status}).", "Refresh again later.")


def _broken(what: str, how: str) -> Failure:
    return Failure("broken_answer", f"{what} {how}.", f"Refresh again. If it recurs, check any proxy and {_SETTING}.")
