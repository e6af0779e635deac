"""Each release's database opens, and gives the recorded answers."""

import subprocess
import sys

import pytest

from tests.released.record import GONE, RELEASES, changes
from tests.servers import ROOT


@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.long
def test_no_answer_has_changed(release):
    command = [sys.executable, "-m", "tests.released.record", "diff", release]
    changed = subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout
    assert not changed, f"If each is meant, run `python -m tests.released.record again {release}`:\n{changed[:5000]}"


def test_a_lost_field_a_new_value_and_a_new_item_are_changes_and_a_new_field_is_none():
    before, after = {"lost": 1, "inner": [{"a": 1}], "list": [1]}, {"inner": [{"a": 2}], "list": [1, 2], "new": 1}
    assert list(changes(before, after)) == [(".lost", 1, GONE), (".inner.a", 1, 2), (".list", [], [2])]
