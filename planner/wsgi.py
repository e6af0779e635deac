"""The WSGI application."""

import gc
import logging
import os
import sys

from django.core.wsgi import get_wsgi_application
from django.db.backends.signals import connection_created
from django.urls import reverse

from planner.web.server.deadline import limit_statements

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "planner.settings")
connection_created.connect(limit_statements)
application = get_wsgi_application()

from planner.services.health import migrations  # noqa: E402

# The views and the migrations are imported now, so that no request's deadline pays for that.
reverse("healthz")
migrations()
# No log line shows its caller or thread, so they are not looked up: see "Optimization" in logging's HOWTO.
logging._srcfile = None
logging.logThreads = logging.logMultiprocessing = False
gc.freeze()  # so that collections pass over all that
# A plan lets go of the interpreter at each read and write. By default a heavy check would then keep it for 5 ms.
sys.setswitchinterval(0.0005)
