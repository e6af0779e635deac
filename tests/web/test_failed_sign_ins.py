"""A failed sign-in is counted, and nothing that was typed with it is kept."""

import sqlite3
import subprocess
from contextlib import closing

import pytest
from axes.models import AccessAttempt

from tests.released.record import read
from tests.servers import NODEFIT, environment

SECRET = "marked-secret"
WRONG = {"sign_in_first": "true", "username": "engineer", "password": "wrong"}


@pytest.mark.parametrize(
    ("address", "form"),
    [
        pytest.param("/check/", WRONG | {"text": SECRET}, id="pasted text"),
        pytest.param("/accounts/password/", WRONG | {"old_password": SECRET, "new_password1": SECRET}, id="passwords"),
        pytest.param(f"/accounts/login/?next=/?command={SECRET}", WRONG, id="the address"),
        pytest.param("/accounts/login/", {"username": SECRET, "password": "engineer"}, id="a password as the name"),
        pytest.param("/admin/login/", {"username": SECRET, "password": "engineer"}, id="the same in the admin"),
    ],
)
def test_nothing_of_the_form_is_stored_or_logged(client, user, caplog, address, form):
    for _ in range(2):
        client.post(address, form, headers={"Accept": "text/html"})
    (attempt,) = AccessAttempt.objects.values()
    assert attempt["failures_since_start"] == 2
    assert SECRET not in f"{attempt} {caplog.text}"


def test_a_name_that_is_no_account_is_paused_like_one_that_is(client, db):
    statuses = [client.post("/accounts/login/", {"username": "nobody", "password": "x"}).status_code for _ in range(5)]
    assert statuses == [200, 200, 200, 200, 429]
    assert client.post("/accounts/login/", {"username": "another", "password": "x"}).status_code == 200


def test_the_upgrade_wipes_stored_forms_from_the_files_and_names_the_accounts(tmp_path):
    columns = "user_agent, username, http_accept, path_info, attempt_time, get_data, post_data, failures_since_start"
    with closing(sqlite3.connect(tmp_path / "nodefit.sqlite3")) as database, database:
        database.executescript(read("7b4bedf", "database.sql") + "PRAGMA secure_delete = OFF;")
        for name in ("engineer", "expired"):
            row = (name, f"old_password={SECRET}" * 2000)
            database.execute(
                f"INSERT INTO axes_accessattempt ({columns}) VALUES ('', ?, '', '', '2026-01-01', '', ?, 1)", row
            )
        database.execute("DELETE FROM axes_accessattempt WHERE username = 'expired'")
    assert SECRET.encode() in (tmp_path / "nodefit.sqlite3").read_bytes()
    done = subprocess.run([*NODEFIT, "manage", "version"], env=environment(tmp_path), capture_output=True, text=True)
    assert "Passwords were stored with failed sign-ins (engineer)" in done.stderr
    assert [path.name for path in tmp_path.iterdir() if SECRET.encode() in path.read_bytes()] == []
