"""The WSGI application."""

import os

from django.core.signals import request_started
from django.core.wsgi import get_wsgi_application

from planner.connections import drop_if_closed

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "planner.settings")
request_started.connect(drop_if_closed)
application = get_wsgi_application()
