"""A real Slurm of two nodes, private to one user and bound to loopback.

Tests get it through the `slurm` fixture. `python tests/slurm_cluster.py DIR` keeps one up until it
is terminated; `export SLURM_CONF=DIR/slurm.conf` then reaches it.
"""

import getpass
import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil
import pytest

PATH = os.pathsep.join([os.environ["PATH"], "/usr/sbin"])
NODES = ("n1", "n2")
CONFIG = """\
ClusterName=testbed
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort={ports[0]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
MessageTimeout={timeout_s}
SlurmUser={user}
SlurmdUser={user}
AuthType=auth/munge
AuthInfo=socket={folder}/munge/socket
StateSaveLocation={folder}/state
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/%n.pid
SlurmdSpoolDir={folder}/%n
TmpFS={folder}/%n
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1,sched_min_interval=0
ReturnToService=2
KillWait=5
MaxArraySize=101
NodeName=n1 NodeHostname=localhost NodeAddr=127.0.0.1 Port={ports[1]} CPUs={cpus} RealMemory=4000
NodeName=n2 NodeHostname=localhost NodeAddr=127.0.0.1 Port={ports[2]} CPUs={cpus} RealMemory=4000
PartitionName=debug Nodes=n1,n2 Default=YES MaxTime=60 State=UP
"""


def missing_programs():
    programs = ("munged", "slurmctld", "slurmd", "sbatch")
    return [name for name in programs if not shutil.which(name, path=PATH)]


def free_ports(count):
    with ExitStack() as stack:
        servers = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [server.getsockname()[1] for server in servers]


class Cluster:
    """Up inside a `with` block. `folder` needs a short path, since it holds sockets."""

    def __init__(self, folder, *, cpus=8, message_timeout_s=5, extra_config=""):
        self.folder = folder
        self.config = folder / "slurm.conf"
        self.variables = {"SLURM_CONF": str(self.config), "PATH": PATH}
        self.daemons = {}
        folder.mkdir(parents=True, exist_ok=True)
        values = {"folder": folder, "user": getpass.getuser(), "ports": free_ports(3), "cpus": cpus}
        self.config.write_text(CONFIG.format(**values, timeout_s=message_timeout_s) + extra_config)

    def __enter__(self):
        with ExitStack() as undo:
            undo.push(self)
            self._start_munge()
            self._start("slurmctld", "slurmctld", "-D", "-c")
            for node in NODES:
                self._start(node, "slurmd", "-D", "-N", node)
            self._await(lambda: self.run("sinfo", "-hN", "-o%T").split() == ["idle"] * len(NODES))
            undo.pop_all()
        return self

    def __exit__(self, *_):
        try:
            if "slurmctld" in self.daemons:
                self.cancel_all()
        finally:
            for name in list(self.daemons)[::-1]:
                self._stop(name)
            for process in self._job_processes():
                with suppress(psutil.NoSuchProcess):
                    process.kill()

    def run(self, *command):
        """What a Slurm command prints, whether or not it succeeds."""
        return subprocess.run(
            command, env=self._environment(), capture_output=True, text=True
        ).stdout

    def cancel_all(self):
        self.run("scancel", "--me")
        self._await(lambda: not self.run("squeue", "-h"))

    def stop_controller(self):
        self._stop("slurmctld")

    def start_controller(self, *, forget_jobs=False):
        self._start("slurmctld", "slurmctld", "-Dc" if forget_jobs else "-D")
        self._await(lambda: "UP" in self.run("scontrol", "ping"))

    def _start_munge(self):
        # Other users cannot enter this folder, so cannot run jobs. munged accepts it when forced.
        private = self.folder / "munge"
        private.mkdir(mode=0o700, exist_ok=True)
        (private / "key").touch(mode=0o600)
        (private / "key").write_bytes(secrets.token_bytes(128))
        files = [f"--{kind}-file={private / kind}" for kind in ("key", "pid", "seed")]
        address = private / "socket"
        self._start("munged", "munged", "--foreground", "--force", f"--socket={address}", *files)
        self._await(address.exists)

    def _environment(self):
        kept = {k: v for k, v in os.environ.items() if not k.startswith(("SLURM", "SQUEUE_"))}
        return kept | self.variables

    def _start(self, name, *command):
        with (self.folder / f"{name}.log").open("ab") as log:
            self.daemons[name] = subprocess.Popen(
                command, env=self._environment(), stdout=log, stderr=log, start_new_session=True
            )

    def _stop(self, name):
        daemon = self.daemons.pop(name)
        daemon.terminate()
        try:
            daemon.wait(10)
        except subprocess.TimeoutExpired:
            daemon.kill()
            daemon.wait()

    def _job_processes(self):
        """What this cluster's jobs left behind: without cgroups, Slurm loses track of orphans."""
        for process in psutil.process_iter(["environ"]):
            variables = process.info["environ"] or {}
            if "SLURM_JOB_ID" in variables and variables.get("SLURM_CONF") == str(self.config):
                yield process

    def _await(self, condition):
        deadline = time.monotonic() + 60
        while not condition():
            if time.monotonic() > deadline or any(d.poll() for d in self.daemons.values()):
                logs = [f"{log}:\n{log.read_text()[-1500:]}" for log in self.folder.glob("*.log")]
                raise RuntimeError("\n".join(["The test cluster is not responding.", *logs]))
            time.sleep(0.1)


@contextmanager
def cluster_in_use(**options):
    """A new cluster, to which Slurm's commands go until the block ends."""
    if missing := missing_programs():
        pytest.skip(f"Slurm is not installed: no {', '.join(missing)}")
    with (
        tempfile.TemporaryDirectory(prefix="slurm-") as folder,
        Cluster(Path(folder), **options) as cluster,
        pytest.MonkeyPatch.context() as patch,
    ):
        for name, value in cluster.variables.items():
            patch.setenv(name, value)
        yield cluster


@pytest.fixture(scope="session")
def slurm():
    with cluster_in_use() as cluster:
        yield cluster


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), Cluster(Path(sys.argv[1]).resolve()) as running:
        print(f"export SLURM_CONF={running.config}", flush=True)
        signal.pause()
