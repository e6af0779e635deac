"""A real scheduler's verdicts, kept under tests/recorded/ so that a machine without one tests the same rules.

Each verdict is filed under a hash of all that the scheduler was given. `make record` writes them afresh.
"""

import gzip
import hashlib
import json
import os
from pathlib import Path

import pytest

from tests.components import FULL

FOLDER = Path(__file__).parent.parent / "recorded"
WRITING = os.environ.get("NODEFIT_RECORD") == "1"


class Recording:
    def __init__(self, name, is_real):
        self.is_real, self._path = is_real, FOLDER / f"{name}.json.gz"
        self._verdicts = {} if is_real else json.loads(gzip.decompress(self._path.read_bytes()))

    def cases(self, every, few):
        """How many to try. CI replays them all; the real scheduler gets them all when asked to."""
        is_asked = FULL or WRITING or "NODEFIT_SEED" in os.environ
        return every if is_asked or (os.environ.get("CI") and not self.is_real) else few

    def verdicts(self, inputs, measure):
        """One for each input, as JSON would give it back. `measure` asks the real scheduler for them all."""
        keys = [
            hashlib.sha256(json.dumps(each, sort_keys=True, default=repr).encode()).hexdigest()[:16] for each in inputs
        ]
        if self.is_real:
            measured = json.loads(json.dumps(list(measure())))
            self._verdicts.update(zip(keys, measured, strict=True))
            return measured
        if missing := [each for key, each in zip(keys, inputs, strict=True) if key not in self._verdicts]:
            pytest.fail(
                f"{len(missing)} cases were never put to a scheduler. Run `make record`. One is {missing[0]!r:.800}"
            )
        return [self._verdicts[key] for key in keys]

    def save(self):
        if self.is_real and WRITING and self._verdicts:
            self._path.write_bytes(gzip.compress(json.dumps(self._verdicts, sort_keys=True).encode(), mtime=0))
