"""Wipes the forms that were stored with failed sign-ins, from the table and from the database's files."""

import logging
from typing import Any

from django.db import migrations

log = logging.getLogger("planner.migrations")


def wipe(apps: Any, schema_editor: Any) -> None:
    attempts = apps.get_model("axes", "AccessAttempt").objects
    accounts = apps.get_model("auth", "User").objects.values("username")
    exposed = attempts.filter(post_data__regex=r"password[12]=|old_password=")
    known = sorted(set(exposed.filter(username__in=accounts).values_list("username", flat=True)))
    if exposed.exists():
        names = ", ".join(known) or "none of them under an account's name"
        log.warning("Passwords were stored with failed sign-ins (%s). Reset them: see CHANGELOG.md.", names)
    attempts.all().delete()
    with schema_editor.connection.cursor() as cursor:  # deleted rows stay in the files until those are rewritten
        if schema_editor.connection.vendor == "postgresql":
            cursor.execute("VACUUM FULL axes_accessattempt")
        else:
            cursor.execute("VACUUM")
            cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")


class Migration(migrations.Migration):
    atomic = False  # VACUUM runs in no transaction
    dependencies = [("auth", "0012_alter_user_first_name_max_length"), ("axes", "0010_accessattemptexpiration")]
    operations = [migrations.RunPython(wipe, migrations.RunPython.noop)]
