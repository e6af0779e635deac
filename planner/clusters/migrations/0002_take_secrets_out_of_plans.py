"""Every holder of a saved plan's link could read a token in its command. Each becomes a variable."""

import re
from typing import Any

from django.db import migrations

from planner.formats.command_secrets import secrets_in, without_secrets


def take_out(apps: Any, schema_editor: Any) -> None:
    plans, has_changed = apps.get_model("clusters", "SavedPlan").objects, False
    for key, request in list(plans.filter(request__has_key="command").values_list("pk", "request")):
        if found := secrets_in(str(request["command"])):
            answer, has_changed = plans.get(pk=key).answer, True
            for name in ("manifest", "script", "hyp_command"):
                for each in found if answer.get(name) else ():
                    answer[name] = re.sub(rf"(?<!\w){re.escape(each.value)}(?!\w)", f"${each.variable}", answer[name])
            plans.filter(pk=key).update(
                request=request | {"command": without_secrets(request["command"])}, answer=answer
            )
    if has_changed:
        with schema_editor.connection.cursor() as cursor:  # the old rows stay in the files until those are rewritten
            if schema_editor.connection.vendor == "postgresql":
                cursor.execute("VACUUM FULL clusters_savedplan")
            else:
                cursor.execute("VACUUM")
                cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")


class Migration(migrations.Migration):
    atomic = False  # VACUUM runs in no transaction
    dependencies = [("clusters", "0001_initial")]
    operations = [migrations.RunPython(take_out, migrations.RunPython.noop)]
