"""The entry point of the nodefit command. Most of a short command's time is its start, so that is kept lean."""

import gc
import os
import sys


def main() -> None:
    gc.disable()  # importing makes many objects and no garbage
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")  # looking for them reads every installed package
    from planner.cli.app import application

    try:
        application(*sys.argv[1:2])(prog_name="nodefit")
    except Exception as error:
        from django.core.exceptions import ImproperlyConfigured

        if not isinstance(error, ImproperlyConfigured):
            raise
        print(f"nodefit: {error}", file=sys.stderr)
        sys.exit(2)
    finally:
        gc.freeze()  # or the interpreter would collect them all on its way out
