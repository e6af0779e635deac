"""Whatever a release offered is still offered."""

import json
import re

from tests.released import surface
from tests.released.record import RELEASES, read


def each_one(names):
    """The admin has one route for all its apps, which is the same as one for each."""
    found = [(name, re.search(r"\(\?P<app_label>([\w|]+)\)", name)) for name in names]
    return {
        own
        for name, apps in found
        for own in ([name.replace(apps[0], a) for a in apps[1].split("|")] if apps else [name])
    }


def test_nothing_was_renamed_or_removed(subtests):
    today = surface.offered()
    for release in RELEASES:
        for kind, names in json.loads(read(release, "surface.json")).items():
            with subtests.test(release=release, kind=kind):
                assert names
                assert sorted(each_one(names) - each_one(today[kind])) == []
