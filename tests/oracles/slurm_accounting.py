"""A real slurmdbd on a private MariaDB, behind the controller of `slurm.py`. It needs no root.

The users exist only for these processes: nss_wrapper gives their names and groups, and uid_wrapper their ids.
"""

import contextlib
import getpass
import itertools
import os
import re
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

from tests import components
from tests.oracles.slurm import PATIENCE, SlurmOracle, free_port, result_of

USERS = {"alice": 2001, "bob": 2002, "carol": 2003, "dave": 2004, "erin": 2005}
GROUPS = {"ml": (3001, "alice,bob"), "ops": (3002, "dave")}
COMMANDS = (
    "scontrol -d show nodes",
    "scontrol show partition",
    "scontrol show config",
    "scontrol show reservation",
    "scontrol show topology",
    "scontrol show assoc_mgr flags=assoc,qos",
    "sacctmgr -P show qos",
    "sacctmgr -P show assoc",
)
DBD = """\
AuthType=auth/none
DbdHost=localhost
DbdAddr=127.0.0.1
DbdPort={port}
CommunicationParameters=NoInAddrAny
SlurmUser={user}
PluginDir={plugins}
PidFile={dir}/dbd.pid
StorageType=accounting_storage/mysql
StorageHost=localhost
StorageUser={user}
StorageLoc={database}
"""
_databases = itertools.count()


def _until(done, what):
    deadline = time.monotonic() + PATIENCE
    while not (result := done()):
        if time.monotonic() > deadline:
            raise TimeoutError(what())
        time.sleep(0.05)
    return result


def _library(name):
    return str(next(Path("/usr/lib").glob(f"*/{name}"), None) or components.missing(name))


def _end(process):
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


@contextlib.contextmanager
def mariadb():
    """Yields its socket. It listens on no port."""
    components.program("slurmdbd")
    with tempfile.TemporaryDirectory(prefix="mariadb-") as folder:
        path, log = Path(folder) / "socket", Path(folder) / "log"
        options = ["--no-defaults", f"--datadir={folder}/data", f"--user={getpass.getuser()}", "--debug-no-sync"]
        options += ["--innodb-flush-log-at-trx-commit=0", "--innodb-file-per-table=0", "--innodb-doublewrite=0"]
        subprocess.run([components.program("mariadb-install-db"), *options], capture_output=True, check=True)
        command = [components.program("mariadbd"), *options, "--skip-networking", "--skip-grant-tables"]
        command += ["--open-files-limit=4096", "--table-open-cache=1000", "--max-connections=400"]
        server = subprocess.Popen([*command, f"--socket={path}", f"--log-error={log}"], start_new_session=True)
        try:
            _until(path.exists, log.read_text)
            yield path
        finally:
            _end(server)


class AccountingOracle(SlurmOracle):
    """`accounts` are sacctmgr's commands, run before the controller starts."""

    def __init__(self, database, accounts, conf, gres=(), topology=(), root=None):
        super().__init__(conf, gres, topology, root)
        self._database, self._accounts, self._dbd = database, accounts, None

    def __exit__(self, *_):
        if self._dbd:
            _end(self._dbd)
        super().__exit__()

    def _before_start(self):
        if self._dbd:  # a second try at the controller's port
            return
        self._name_users()
        self._env["MYSQL_UNIX_PORT"] = str(self._database)
        port = next(port for _ in range(5) if (port := self._start_dbd()))
        self._conf = [
            "AccountingStorageType=accounting_storage/slurmdbd",
            "AccountingStorageHost=127.0.0.1",
            f"AccountingStoragePort={port}",
            *self._conf,
        ]
        self._write_files(port=1)
        self.manage("add cluster oracle", *self._accounts)

    def _name_users(self):
        everyone = {"root": 0, getpass.getuser(): os.getuid(), **USERS}
        groups = {name: (number, "") for name, number in everyone.items()} | GROUPS
        (self._dir / "passwd").write_text("".join(f"{n}:x:{i}:{i}::/:/bin/sh\n" for n, i in everyone.items()))
        (self._dir / "group").write_text("".join(f"{n}:x:{i}:{members}\n" for n, (i, members) in groups.items()))
        self._env |= {
            "LD_PRELOAD": " ".join(_library(f"lib{name}_wrapper.so") for name in ("uid", "nss")),
            "NSS_WRAPPER_PASSWD": str(self._dir / "passwd"),
            "NSS_WRAPPER_GROUP": str(self._dir / "group"),
        }

    def _start_dbd(self):
        """Its port; or None if another process took that first, or the busy database dropped an answer."""
        port = free_port()
        conf, log = self._dir / "slurmdbd.conf", self._dir / "dbd.log"
        name = self._schema = f"site{next(_databases)}"
        conf.write_text(
            DBD.format(port=port, user=getpass.getuser(), plugins=self._plugins, dir=self._dir, database=name)
        )
        conf.chmod(0o600)
        with log.open("wb") as output:
            command = [self._root / "usr/sbin/slurmdbd", "-D"]
            self._dbd = subprocess.Popen(command, env=self._env, stdout=output, stderr=output, start_new_session=True)

        def settled():
            with socket.socket() as probe:
                listening = " started" in log.read_text() and probe.connect_ex(("127.0.0.1", port)) == 0
            return listening or self._dbd.poll() is not None

        _until(settled, log.read_text)
        passing = re.search("already in use|should have gotten a result", log.read_text())
        assert self._dbd.poll() is None or passing, log.read_text()
        return port if self._dbd.poll() is None else None

    def environment_of(self, user):
        """In which Slurm's commands, and `id`, run as that user against this controller."""
        own = {f"UID_WRAPPER_INITIAL_{kind}": str(USERS[user]) for kind in ("RUID", "EUID", "RGID", "EGID")}
        return {**self.environment, **own, "UID_WRAPPER": "1", "PATH": f"{self._root}/usr/bin:/usr/bin:/bin"}

    def manage(self, *commands):
        done = self.run("sacctmgr", "-i", stdin="\n".join([*commands, "exit", ""]))
        assert not re.search("(?i)error|unknown|invalid", done.stderr), (commands, done.stderr)

    def shown_to(self, user):
        """What each of COMMANDS prints for that user."""
        return {command: self.run(*command.split(), env=self.environment_of(user)).stdout for command in COMMANDS}

    def groups_of(self, user):
        return subprocess.run(["id", user], env=self.environment_of(user), capture_output=True, text=True).stdout

    def send(self, user, script):
        return self.run("sbatch", "--parsable", stdin=script, env=self.environment_of(user))

    def next_pass(self):
        """Returns once a whole scheduling pass has begun and ended. sdiag counts them as they end."""

        def passes():
            return int(re.search(r"Total cycles: (\d+)", self.run("sdiag").stdout)[1])

        before = passes()
        _until(lambda: time.sleep(0.15) or passes() > before, self._log)

    def try_job(self, user, script):
        """What becomes of one job, which is then cancelled, in the form of tests/recorded/slurm_limits.md."""
        sent = self.send(user, script)
        if sent.returncode:
            return {"outcome": "refused", "message": result_of(sent, {}).message}
        job, rows, running = sent.stdout.strip(), [], []
        for _ in range(8):  # a pass may have begun before the job came, give it no reason, or start part of an array
            self.next_pass()
            rows = [row.split("|") for row in self.run("squeue", "-hr", "-j", job, "-o%i|%T|%r").stdout.splitlines()]
            before, running = running, [name for name, state, _ in rows if state != "PENDING"]
            if len(running) == len(rows) or (running == before and all(row[1:] != ["PENDING", "None"] for row in rows)):
                break
        first = min(running, key=lambda name: (len(name), name), default=job)
        shown = self.run("scontrol", "-d", "show", "job", first).stdout.split("\nJobId=")[0]
        self.cancel(job)
        if not running:
            shown = re.sub(r"AllocNode:Sid=\S+", "AllocNode:Sid=head:1", shown.replace(str(self._dir), "/fsx"))
            shown = re.sub(r"SubmitLine=.*", "SubmitLine=sbatch", shown)
            return {"outcome": "pending", "reason": rows[0][2], "show_job": shown}
        shares = [
            {"node": own.node, "cpus": own.cpus, "memory_mib": own.memory_mib, "gpus": own.gres.get("gpu", 0)}
            for own in result_of(sent, {job: shown}).allocation
        ]
        return {"outcome": "starts", "allocation": shares, "tasks": len(running)}

    def cancel(self, *jobs):
        self.run("scancel", "--state=PENDING", *jobs)  # or an array's next task takes the place of a cancelled one
        self.run("scancel", *jobs)
        _until(lambda: not self.run("squeue", "-h", "-j", ",".join(jobs)).stdout.strip(), self._log)
