"""Calls to AWS for one region: credentials, retries and paging."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import boto3
from botocore.config import Config
from django.conf import settings

from planner.catalogue.aws.records import Record

MOST_PAGES = 2000  # of one listing; the longest real one, spot prices, has a few dozen
CONNECT_SECONDS, READ_SECONDS = 10, 60


class BrokenAnswer(Exception):
    """AWS answered, but what it sent cannot be the whole listing."""


class Account:
    """`on_page` hears of each page as it arrives, with the number of records so far."""

    def __init__(self, region: str, on_page: Callable[[int], None] = lambda count: None) -> None:
        self.region = region
        self.on_page = on_page
        self._clients: dict[str, Any] = {}

    @cached_property
    def session(self) -> Any:
        return boto3.Session(region_name=self.region)

    def listing(self, service: str, operation: str, key: str, **parameters: Any) -> list[Record]:
        if service not in self._clients:
            retries = {"mode": "standard", "total_max_attempts": settings.REFRESH_ATTEMPTS}
            config = Config(retries=retries, connect_timeout=CONNECT_SECONDS, read_timeout=READ_SECONDS)
            self._clients[service] = self.session.client(service, config=config)
        records: list[Record] = []
        for page in self._clients[service].get_paginator(operation).paginate(**parameters):
            records += page.get(key, [])
        return records
