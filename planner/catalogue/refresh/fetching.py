"""Carries out one region's run, part by part. Celery's workers and the server's own threads both call `perform`."""

import logging
import traceback
from collections.abc import Callable
from functools import partial
from typing import Any

from django.db import Error as DatabaseError
from django.db import close_old_connections
from django.db.models import QuerySet
from django.utils import timezone

from planner.catalogue import writes
from planner.catalogue.aws import listings, price_files
from planner.catalogue.aws.account import Account
from planner.catalogue.aws.failures import NOT_SERVED
from planner.catalogue.failure import Failure
from planner.catalogue.models import Part, PartResult, RegionPart, RegionRun, State
from planner.catalogue.refresh import changes, runs, saving

logger = logging.getLogger(__name__)
Fetch = Callable[[Account], listings.Fetched[Any]]
Save = Callable[[str, listings.Fetched[Any], changes.Guard], saving.Saved]
STEPS: dict[Part, tuple[Fetch, Save]] = {
    Part.INSTANCE_TYPES: (listings.instance_types, saving.instance_types),
    Part.OFFERINGS: (listings.offerings, saving.offerings),
    Part.ZONES: (listings.zones, saving.zones),
    Part.SUBNETS: (listings.subnets, saving.subnets),
    Part.ON_DEMAND_PRICES: (listings.on_demand_prices, partial(saving.list_prices, Part.ON_DEMAND_PRICES)),
    Part.SPOT_PRICES: (listings.spot_prices, saving.spot_prices),
    Part.CAPACITY_RESERVATIONS: (listings.capacity_reservations, saving.capacity_reservations),
    Part.CAPACITY_BLOCK_STATUSES: (listings.capacity_block_statuses, saving.capacity_block_statuses),
    Part.HYPERPOD_PRICES: (listings.hyperpod_prices, partial(saving.list_prices, Part.HYPERPOD_PRICES)),
    Part.EC2_QUOTAS: (listings.ec2_quotas, partial(saving.quotas, Part.EC2_QUOTAS)),
    Part.HYPERPOD_QUOTAS: (listings.hyperpod_quotas, partial(saving.quotas, Part.HYPERPOD_QUOTAS)),
}
FROM_PUBLIC_FILES = {
    Part.ON_DEMAND_PRICES: price_files.on_demand_prices,
    Part.HYPERPOD_PRICES: price_files.hyperpod_prices,
}
# A sound installation may lack these parts: its role or firewall predates them, or its region has no HyperPod.
OPTIONAL_PARTS = (Part.HYPERPOD_PRICES, Part.EC2_QUOTAS, Part.HYPERPOD_QUOTAS)
_NOT_SET_UP = ("access_denied", "unreachable", "empty_answer", "no_price_file")


def perform(run_id: int) -> None:
    if not runs.claim(run_id):
        return
    run = RegionRun.objects.select_related("refresh").get(pk=run_id)
    account = Account(run.region)
    with runs.heartbeat(run_id):
        for part in run.parts.values_list("part", flat=True):
            result = run.parts.filter(part=part, state__in=[State.QUEUED, State.RUNNING])
            if not result.update(state=State.RUNNING, started_at=timezone.now()):
                return  # given up for lost; another run may have the region by now
            if failure := _attempt(run, Part(part), result, account):
                is_skipped = failure.code == NOT_SERVED or _does_without(run, Part(part), failure)
                runs.close_parts(result, failure, State.SKIPPED if is_skipped else State.FAILED)
                logger.warning("Refresh of %s, %s: %s", run.region, part, failure.message)
    runs.finish(run_id)


def _does_without(run: RegionRun, part: Part, failure: Failure) -> bool:
    """An optional part that was not asked for by name, and has never worked here, spoils no working refresh."""
    return (
        part in OPTIONAL_PARTS
        and failure.code in _NOT_SET_UP
        and run.parts.count() == len(run.refresh.possible_parts)
        and run.parts.filter(state=State.SUCCEEDED).exists()
        and not RegionPart.objects.filter(region=run.region, part=part).exists()
    )


def _attempt(run: RegionRun, part: Part, result: QuerySet[PartResult], account: Account) -> Failure | None:
    try:
        _refresh_part(run, part, result, account)
    except Failure as failure:
        return failure
    except DatabaseError as error:
        close_old_connections()
        message = f"The database failed while this part was being stored ({type(error).__name__})."
        return Failure("database_error", message, "Nothing was lost. Check the database, and refresh again.")
    except Exception as error:
        # Without its message, which can quote a header with a credential in it.
        logger.error("%s in a refresh:\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
        fix = "Check that AWS_ENDPOINT_URL and the credentials have no stray characters. The log has the traceback."
        return Failure("unexpected_error", f"The refresh met an unexpected {type(error).__name__}.", fix)
    return None


def _refresh_part(run: RegionRun, part: Part, result: QuerySet[PartResult], account: Account) -> None:
    fetch, save = STEPS[part]
    account.on_page = lambda count: result.update(records=count)
    fetched = FROM_PUBLIC_FILES[part](run.region, account.on_page) if run.refresh.public_prices else fetch(account)
    skipped = [changes.Change("skipped", name, fault) for name, fault in fetched.skipped]
    result.update(**changes.to_fields(skipped))  # they explain an answer that the guard then finds too small
    with writes.writing(run.region):
        if not runs.beat(run.pk):
            return  # given up for lost, so this answer may be older than another run's
        count, changed = save(run.region, fetched, changes.Guard(run.refresh.force))
        now = timezone.now()
        writes.stamp(run.region, part, "aws", now, count)
        result.update(state=State.SUCCEEDED, finished_at=now, records=count, **changes.to_fields(skipped + changed))
