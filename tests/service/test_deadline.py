"""A request that is told `deadline` has saved nothing, and one that has begun to save is not stopped."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import psycopg
import pytest
import requests

from tests.clusters.samples import listing, node
from tests.servers import PATIENCE_SECONDS, environment, nodefit_server, postgres, wait_for
from tests.tokens import staff_token

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("nodes", [1, 200], ids=["in a thread", "in a process"])]
SECONDS = 3
SLOW_COMMIT = f"""
CREATE FUNCTION nap() RETURNS trigger AS 'BEGIN PERFORM pg_sleep({SECONDS + 0.5}); RETURN NULL; END' LANGUAGE plpgsql;
CREATE CONSTRAINT TRIGGER nap AFTER INSERT ON clusters_savedcluster INITIALLY DEFERRED
FOR EACH ROW EXECUTE FUNCTION nap()
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with postgres() as database, psycopg.connect(database.url, autocommit=True) as sql:
        env = environment(tmp_path_factory.mktemp("data"), DATABASE_URL=database.url)
        token = staff_token(env)
        sql.execute(SLOW_COMMIT)
        yield env, sql, {"Authorization": f"Token {token}"}


@pytest.fixture(scope="module")
def hasty(site):
    with nodefit_server(site[0] | {"NODEFIT_REQUEST_SECONDS": str(SECONDS)}, "--workers", 1) as server:
        yield server
        assert "Traceback" not in server.output()


def save(server, site, name, nodes):
    fields = {"name": name, "text": listing(*(node(f"n{number}") for number in range(nodes)))}
    return requests.post(f"{server.url}/api/v1/clusters/", json=fields, headers=site[2], timeout=PATIENCE_SECONDS)


def is_stored(site, name):
    return bool(site[1].execute("SELECT 1 FROM clusters_savedcluster WHERE name = %s", [name]).fetchone())


@contextmanager
def locked(site):
    with psycopg.connect(site[0]["DATABASE_URL"]) as holder:
        holder.execute("LOCK clusters_savedcluster")
        yield


def test_a_save_that_is_under_way_at_the_deadline_is_answered_as_saved(hasty, site, nodes):
    name = f"slow to commit {nodes}"

    def is_saved():
        """A busy machine may miss the deadline before the save begins."""
        status = save(hasty, site, name, nodes).status_code
        assert (status, is_stored(site, name)) in ((201, True), (503, False))
        return status == 201

    wait_for(is_saved)


def test_a_save_that_was_stopped_is_not_stored_later_and_may_be_sent_again(hasty, site, nodes):
    name = f"held up {nodes}"
    with locked(site):
        # A thread cannot be killed, so the database ends its query.
        assert save(hasty, site, name, nodes).json()["errors"][0]["code"] in ("deadline", "database_unavailable")
    statuses = []
    wait_for(lambda: statuses.append(save(hasty, site, name, nodes).status_code) or statuses[-1] != 503)
    assert statuses[-1] == 201


def test_a_server_that_is_told_to_stop_first_answers_what_it_has_begun(site, nodes):
    with nodefit_server(site[0], "--workers", 1) as server, ThreadPoolExecutor(1) as pool:
        with locked(site):
            answer = pool.submit(save, server, site, f"last {nodes}", nodes)
            wait_for(lambda: site[1].execute("SELECT 1 FROM pg_locks WHERE NOT granted").fetchone())
            os.killpg(server.pid, signal.SIGTERM)
            wait_for(lambda: "Handling signal: term" in server.output())
        assert answer.result().status_code == 201
