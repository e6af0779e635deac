"""Runs pytest, with these arguments, on a throwaway PostgreSQL."""

import os
import subprocess
import sys

from tests.servers import postgres

with postgres() as server:
    env = {**os.environ, "TEST_DATABASE_URL": server.url}
    sys.exit(
        subprocess.run([sys.executable, "-m", "pytest", "-p", "no:cacheprovider", *sys.argv[1:]], env=env).returncode
    )
