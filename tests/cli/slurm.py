"""A Slurm cluster of one node, on loopback, that lives in a folder of its own."""

import contextlib
import getpass
import os
import socket
import subprocess
import tempfile
from pathlib import Path

from runs import need, wait_for

CONFIGURATION = """ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={folder}/munge,cred_expire=5
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/none
MailProg=/bin/true
SelectType=select/cons_tres
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1,requeue_delay=1
ReturnToService=2
NodeName=localhost NodeAddr=127.0.0.1 NodeHostname=localhost CPUs=2
PartitionName=main Nodes=localhost Default=YES State=UP
"""


def free_ports():
    with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
        return first.getsockname()[1], second.getsockname()[1]


class Slurm:
    def __init__(self, folder):
        self.env = {"SLURM_CONF": f"{folder}/slurm.conf"}

    def ask(self, *words):
        return subprocess.run(words, env=os.environ | self.env, capture_output=True, text=True, timeout=60).stdout

    def is_empty(self):
        return not self.ask("squeue", "--noheader")


@contextlib.contextmanager
def one_node():
    need("munged", "slurmctld", "slurmd", "sbatch")
    with tempfile.TemporaryDirectory(dir="/tmp") as name, contextlib.ExitStack() as daemons:  # sockets need short paths
        folder, slurm = Path(name), Slurm(name)
        (folder / "key").write_bytes(os.urandom(64))
        (folder / "key").chmod(0o600)
        (folder / "spool").mkdir()
        settings = CONFIGURATION.format(folder=folder, ports=free_ports(), user=getpass.getuser(), host="localhost")
        (folder / "slurm.conf").write_text(settings)

        def start(*words):
            daemon = daemons.enter_context(subprocess.Popen(words, env=os.environ | slurm.env, cwd=folder))
            daemons.callback(daemon.kill)

        files = {"socket": "munge", "key-file": "key", "pid-file": "munged.pid", "seed-file": "seed"}
        start("munged", "--foreground", "--force", *(f"--{option}={folder / file}" for option, file in files.items()))
        wait_for((folder / "munge").exists)
        start("slurmctld", "-D", "-i")
        start("slurmd", "-D", "-N", "localhost")
        wait_for(lambda: "idle" in slurm.ask("sinfo", "--noheader"))
        try:
            yield slurm
        finally:
            slurm.ask("scancel", "--partition=main", "--signal=KILL")
