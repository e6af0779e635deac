"""Two real slurmd on loopback, under the controller and slurmdbd of `slurm_accounting.py`. Jobs really run.

Their GPUs are only counted. Slurm measures one through NVIDIA's driver, so `with_gpu_figures` writes those figures
into slurmdbd's own table, and sacct prints them from there.
"""

import getpass
import subprocess

from tests import components
from tests.oracles.slurm import free_port
from tests.oracles.slurm_accounting import AccountingOracle, _end, _until
from tests.oracles.slurm_cases import root_of

NODES = ("n1", "n2")


class RunningOracle(AccountingOracle):
    def __init__(self, database, release):
        shape = "NodeHostname=localhost CPUs=48 RealMemory=186777 Gres=gpu:a10g:4"
        conf = [f"NodeName={name} Port={free_port()} {shape}" for name in NODES]
        conf += [
            "PartitionName=gpu Nodes=ALL Default=YES",
            "SelectTypeParameters=CR_CPU_Memory",
            "AccountingStorageTRES=gres/gpu,gres/gpu:a10g,gres/gpumem,gres/gpuutil",
            "JobAcctGatherType=jobacct_gather/linux",
            "JobAcctGatherFrequency=task=1",
            "ProctrackType=proctrack/linuxproc",
            "TaskPlugin=task/none",
            "MpiDefault=none",
            "SlurmdParameters=config_overrides",
            f"SlurmdUser={getpass.getuser()}",
            "SuspendTime=-1",
        ]
        super().__init__(
            database, ["add account ml", f"add user {getpass.getuser()} account=ml"], conf, root=root_of(release)
        )
        self._daemons, self._release = [], release

    def __enter__(self):
        super().__enter__()
        try:
            for name in ("slurmd", "slurmstepd"):  # each goes by the name that it was started under
                (self._dir / name).symlink_to(
                    next(self._root.glob(f"usr/sbin/{name}-wlm"), 0) or components.missing(name)
                )
            for name in NODES:
                command = [self._dir / "slurmd", "-D", "-N", name, "-d", self._dir / "slurmstepd"]
                with (self._dir / "slurmd.log").open("ab") as log:
                    self._daemons.append(
                        subprocess.Popen(command, env=self._env, stdout=log, stderr=log, start_new_session=True)
                    )
            _until(lambda: self.run("sinfo", "-ho%t").stdout.split() == ["idle"], self._logs)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for daemon in self._daemons:
            _end(daemon)
        super().__exit__()

    def _logs(self):
        return self.run("sinfo", "-N").stdout + self._log() + (self._dir / "slurmd.log").read_text()

    def _write_files(self, port):
        if not self._gres:
            devices = [self._dir / f"gpu{index}" for index in range(4)]
            for device in devices:
                device.touch()
            self._gres = [f"Name=gpu Type=a10g File={device}" for device in devices]
            self._conf += [f"SlurmdSpoolDir={self._dir}/spool-%n", f"SlurmdPidFile={self._dir}/%n.pid"]
            plugin = "cgroup/v1" if self._release == "22.05" else "disabled"  # either way, no cgroup is touched
            (self._dir / "cgroup.conf").write_text(f"CgroupPlugin={plugin}\n")
        super()._write_files(port)

    @property
    def environment(self):
        return {**self._env, "PATH": f"{self._root}/usr/bin:/usr/bin:/bin"}

    def finish(self, *scripts):
        """Runs the scripts, and returns their ids once slurmdbd has the end of every job and step."""
        sent = [self.run("sbatch", "--parsable", stdin=script) for script in scripts]
        assert not any(done.returncode for done in sent), [done.stderr for done in sent]
        jobs = [done.stdout.strip() for done in sent]

        def have_ended():
            states = self.run("sacct", "-nP", "-j", ",".join(jobs), "-oState").stdout.split()
            return not self.run("squeue", "-h").stdout and states and not {"PENDING", "RUNNING"} & set(states)

        _until(have_ended, self._logs)
        return jobs

    def printed(self):
        """What all the jobs wrote."""
        return "".join(path.read_text() for path in self._dir.glob("slurm-*.out"))

    def sql(self, statement):
        command = [components.program("mariadb"), "--no-defaults", f"--socket={self._database}", "-N", self._schema]
        return subprocess.run(command, input=statement, capture_output=True, text=True, check=True).stdout

    def with_gpu_figures(self, job, step, percent, memory_bytes):
        """For a step of one task. slurmdbd keeps a percentage and bytes, under each TRES's id."""
        ids = dict(line.split() for line in self.sql("select name, id from tres_table where type='gres'").splitlines())
        figures = f"{ids['gpumem']}={memory_bytes},{ids['gpuutil']}={percent},"
        columns = ", ".join(
            f"s.tres_usage_in_{how} = concat('{figures}', s.tres_usage_in_{how})" for how in ("tot", "max")
        )
        self.sql(
            f"update oracle_step_table s join oracle_job_table j using (job_db_inx) set {columns} "
            f"where j.id_job = {job} and s.id_step = {step}"
        )
