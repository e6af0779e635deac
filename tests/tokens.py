"""An API token for a server that runs as its own process."""

import subprocess

from tests.servers import NODEFIT

MAKE_TOKEN = (
    "from knox.models import AuthToken; from django.contrib.auth.models import User; "
    "print(AuthToken.objects.create(User.objects.create_superuser('operator'))[1])"
)


def staff_token(env):
    command = [*NODEFIT, "manage", "shell", "-v0", "-c", MAKE_TOKEN]
    return subprocess.run(command, env=env, capture_output=True, text=True, check=True).stdout.strip()
