"""Whatever a release offered is still offered."""

import json

from tests.released import surface
from tests.released.record import RELEASES, read


def test_nothing_was_renamed_or_removed(subtests):
    today = surface.offered()
    for release in RELEASES:
        for kind, names in json.loads(read(release, "surface.json")).items():
            with subtests.test(release=release, kind=kind):
                assert names
                assert sorted(set(names) - set(today[kind])) == []
