"""Records the checked-out code as a release, or asks it what a release was asked, on that release's database.

python -m tests.released.record new COMMIT      writes tests/released/COMMIT/
python -m tests.released.record diff COMMIT     prints each field whose answer has changed
python -m tests.released.record again COMMIT    prints the same, and records today's answers in their place
"""

import gzip
import json
import os
import sqlite3
import sys
import tempfile
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

HERE = Path(__file__).parent
RELEASES = ("7b4bedf", "786b57d")
GONE = "<gone>"


def read(release, name):
    return gzip.decompress((HERE / release / f"{name}.gz").read_bytes()).decode()


def saved_by(release):
    """The JSON of each cluster that it saved, by name."""
    with closing(sqlite3.connect(":memory:")) as database:
        database.executescript(read(release, "database.sql"))
        return dict(database.execute("SELECT name, data FROM clusters_savedcluster"))


def _write(release, name, text):
    (HERE / release).mkdir(exist_ok=True)
    (HERE / release / f"{name}.gz").write_bytes(gzip.compress(text.encode(), mtime=0))


def _start(data, now):
    """With the clock stopped, since answers say how old a cluster is."""
    from tests.servers import environment

    variables = environment(data)
    os.environ.clear()
    os.environ.update(variables)
    from django.utils import timezone

    from planner.cli.runtime import start_with_database

    timezone.now = lambda: datetime.fromisoformat(now)
    start_with_database()


def _asker(token):
    from django.test import Client

    client = Client(headers={"Authorization": f"Token {token}", "Host": "localhost"})

    def ask(route, body=None):
        url = f"/api/v1/{route}"
        response = client.get(url) if body is None else client.post(url, body, "application/json")
        return {"route": route, "request": body, "status": response.status_code, "answer": response.json()}

    return ask


def new(release, data):
    now = datetime.now(UTC).isoformat()
    _start(data, now)
    from django.contrib.auth.models import User
    from knox.models import AuthToken

    from planner.services.access import OPERATOR
    from planner.services.catalogue.price_imports import PriceImportQuestion, import_prices
    from tests.released import questions, surface

    _, token = AuthToken.objects.create(User.objects.create_user("engineer"))
    import_prices(PriceImportQuestion(text=questions.PRICES), OPERATOR)
    ask = _asker(token)
    clusters = [f"clusters/{ask('clusters/', body)['answer']['id']}/" for body in questions.clusters()]
    plans = [f"saved-plans/{ask('saved-plans/', body)['answer']['id']}/" for body in questions.saved_plans()]
    reads = ["clusters/", *clusters, *(f"{route}nodes/" for route in clusters), *plans]
    reads += ["instance-types/ml.g5.12xlarge/", "instance-types/trn2.48xlarge/"]
    cases = [*map(ask, reads), *(ask(*post) for post in questions.posts())]
    _write(release, "answers.json", json.dumps({"token": token, "now": now, "cases": cases}))
    with closing(sqlite3.connect(data / "nodefit.sqlite3")) as database:
        _write(release, "database.sql", "\n".join(database.iterdump()))
    _write(release, "surface.json", json.dumps(surface.offered()))
    print(f"Recorded {len(cases)} answers.")


def changes(before, after, path=""):
    """Each field that differs, with both values. A new field is no change."""
    if isinstance(before, dict) and isinstance(after, dict):
        for key, value in before.items():
            yield from changes(value, after.get(key, GONE), f"{path}.{key}")
    elif isinstance(before, list) and isinstance(after, list):
        if len(before) == len(after):
            for pair in zip(before, after, strict=True):
                yield from changes(*pair, path)
        else:
            yield path, [each for each in before if each not in after], [each for each in after if each not in before]
    elif before != after:
        yield path, before, after


def diff(release, data):
    with closing(sqlite3.connect(data / "nodefit.sqlite3")) as database:
        database.executescript(read(release, "database.sql"))
    recorded = json.loads(read(release, "answers.json"))
    _start(data, recorded["now"])
    ask = _asker(recorded["token"])
    today = [ask(case["route"], case["request"]) for case in recorded["cases"]]
    for number, (old, now) in enumerate(zip(recorded["cases"], today, strict=True)):
        for path, before, after in changes(old, now):
            print(f"{number} {old['route']} {path}\n  - {before!r:.600}\n  + {after!r:.600}")
    return recorded | {"cases": today}


def again(release, data):
    _write(release, "answers.json", json.dumps(diff(release, data)))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        {"new": new, "diff": diff, "again": again}[sys.argv[1]](sys.argv[2], Path(scratch))
