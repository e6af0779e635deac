"""Test settings. Nothing here can reach AWS, the Hub, or the data of whoever runs the tests."""

import atexit
import os
import shutil
import tempfile

for name in [name for name in os.environ if name.startswith("AWS_") or name == "REDIS_URL"]:
    del os.environ[name]
_scratch = tempfile.mkdtemp(prefix="nodefit-tests-")
atexit.register(shutil.rmtree, _scratch, ignore_errors=True)
os.environ.update(
    NODEFIT_DATA_DIR=_scratch,
    NODEFIT_RATE_LIMIT="0",
    NODEFIT_BUNDLED_STALE_DAYS="36500",  # so that answers do not change with the calendar
    DATABASE_URL=os.environ.get("TEST_DATABASE_URL", ""),
    AWS_ACCESS_KEY_ID="testing",
    AWS_SECRET_ACCESS_KEY="testing",
    AWS_DEFAULT_REGION="us-east-1",
    AWS_EC2_METADATA_DISABLED="true",
    AWS_ENDPOINT_URL="http://127.0.0.1:9",
    HF_ENDPOINT="http://127.0.0.1:9",
    HF_HOME=f"{_scratch}/huggingface",
    HF_TOKEN="testing",
    AWS_CONFIG_FILE=os.devnull,
    AWS_SHARED_CREDENTIALS_FILE=os.devnull,
    DJANGO_ALLOW_ASYNC_UNSAFE="1",  # Playwright keeps an event loop in the test's thread
)

from planner.settings import *  # noqa: E402, F403
from planner.settings import DATABASES  # noqa: E402

if "sqlite" in DATABASES["default"]["ENGINE"]:
    DATABASES["default"]["TEST"] = {"NAME": f"{_scratch}/test.sqlite3"}  # a file, so that threads share it
DATABASES["default"]["CONN_MAX_AGE"] = 0
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
WHITENOISE_AUTOREFRESH = True
