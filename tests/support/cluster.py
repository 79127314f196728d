"""The private cluster of slurm.sh, for tests."""

import os
import re
import shlex
import subprocess
import tempfile
from contextlib import contextmanager

from support.workdir import ROOT

SCRIPT = ROOT / "tests/support/slurm.sh"
PROFILE = ["--profile", ROOT / "profiles/slurm", "--slurm-init-seconds-before-status-checks", "1"]
PROFILE += ["--seconds-between-status-checks", "1", "--latency-wait", "2"]
# What sacct prints on a cluster with accounting, which ours lacks.
SACCT = """#!/bin/sh
case "$*" in
*--name*)
    eval "name=\\${$#}"
    squeue -h -t all -n "$name" -o '%i|%T' | sed 's/CANCELLED/& by 1000/' | tee -a "$0.log" ;;
*Account*) exit 1 ;;
esac
"""


class Cluster:
    def __init__(self, variables):
        self.variables = variables

    def adopt(self, work):
        work.env |= self.variables
        return work

    def call(self, *command):
        return subprocess.check_output(command, env=os.environ | self.variables, text=True)

    def jobs(self, work, **wanted):
        """The controller's records of the jobs that came from this working directory."""
        lines = self.call("scontrol", "--oneliner", "show", "jobs").splitlines()
        jobs = [dict(re.findall(r"(?:^| )([A-Za-z/]+)=(\S*)", line)) for line in lines]
        return [job for job in jobs if (wanted | {"WorkDir": str(work.path)}).items() <= job.items()]

    def preempt(self):
        """Takes the whole node for a moment, from the jobs in `scavenger`."""
        self.call("sbatch", "--partition=main", "--ntasks=8", "--chdir=/", "--output=/dev/null", "--wrap=true")

    def with_accounting(self, work):
        """Returns the file that will hold all that the stand-in sacct has answered."""
        (work / "bin").mkdir()
        (work / "bin/sacct").write_text(SACCT)
        (work / "bin/sacct").chmod(0o755)
        work.env["PATH"] = f"{work / 'bin'}:{work.env['PATH']}"
        return work / "bin/sacct.log"


@contextmanager
def started(program, min_job_age_s=3600):
    for name in ("slurmctld", "slurmd", "sbatch", "munged"):
        program(name)
    with tempfile.TemporaryDirectory(prefix="slurm-") as folder:  # short, as it holds sockets
        try:
            env = os.environ | {"MIN_JOB_AGE": str(min_job_age_s)}
            exports = shlex.split(subprocess.check_output([SCRIPT, "start", folder], env=env, text=True))[1:]
            variables = dict(word.split("=", 1) for word in exports)
            yield Cluster(variables | {"PATH": variables["PATH"].replace("$PATH", os.environ["PATH"])})
        finally:
            subprocess.run([SCRIPT, "stop", folder], check=True)
