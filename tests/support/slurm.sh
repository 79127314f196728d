#!/bin/sh
# A private one-node SLURM on loopback, with two cards that are only names.
# Jobs in the partition `scavenger` are pre-empted by all others, and `brief` allows jobs of one minute.
#   eval "$(tests/support/slurm.sh start FOLDER)"
#   tests/support/slurm.sh stop FOLDER
set -eu
PATH=$PATH:/usr/sbin
mkdir -p "$2"
dir=$(cd "$2" && pwd)
export SLURM_CONF="$dir/slurm.conf"

if [ "$1" = stop ]; then
    scancel --user "$(id -un)" 2>/dev/null || true
    for name in slurmd slurmctld munged; do
        pid=$(cat "$dir/$name.pid" 2>/dev/null) && kill "$pid" 2>/dev/null || continue
        for _ in $(seq 100); do # it saves its state as it ends
            grep -qs '^State:.[^Z]' "/proc/$pid/status" && sleep 0.1 || break
        done
    done
    exit
fi

mkdir -p "$dir/state" "$dir/spool" "$dir/bin"
(umask 077 && head -c 128 /dev/urandom >"$dir/munge.key")
munged --force --key-file="$dir/munge.key" --socket="$dir/munge.socket" --pid-file="$dir/munged.pid" \
    --log-file="$dir/munged.log" --seed-file="$dir/munge.seed" >/dev/null 2>&1
free_port() {
    python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])'
}
cat >"$SLURM_CONF" <<CONF
ClusterName=inferdiff
SlurmctldHost=localhost
SlurmctldPort=$(free_port)
SlurmdPort=$(free_port)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=$(id -un)
SlurmdUser=$(id -un)
AuthInfo=socket=$dir/munge.socket
StateSaveLocation=$dir/state
SlurmdSpoolDir=$dir/spool
SlurmctldPidFile=$dir/slurmctld.pid
SlurmdPidFile=$dir/slurmd.pid
SlurmctldLogFile=$dir/slurmctld.log
SlurmdLogFile=$dir/slurmd.log
# Not linuxproc: given a step that has no container yet, it would signal every process of the machine.
ProctrackType=proctrack/pgid
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
DefMemPerCPU=100
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
ReturnToService=2
MinJobAge=${MIN_JOB_AGE:-3600}
PreemptType=preempt/partition_prio
PreemptMode=CANCEL
KillWait=2
GresTypes=gpu
NodeName=localhost CPUs=8 RealMemory=64000 Gres=gpu:v100-32:2
PartitionName=main Nodes=localhost Default=YES MaxTime=INFINITE State=UP
PartitionName=gpu Nodes=localhost MaxTime=INFINITE State=UP
PartitionName=scavenger Nodes=localhost MaxTime=INFINITE State=UP PriorityTier=0
PartitionName=brief Nodes=localhost MaxTime=1 State=UP
CONF
# With regular files here, jobs would get no CUDA_VISIBLE_DEVICES.
ln -sf /dev/null "$dir/gpu0"
ln -sf /dev/null "$dir/gpu1"
echo "Name=gpu Type=v100-32 File=$dir/gpu[0-1]" >"$dir/gres.conf"
# Without SLURM_CONF, srun would ask DNS for a controller, and might find someone else's.
cat >"$dir/bin/srun" <<WRAPPER
#!/bin/sh
[ "\${SLURM_CONF:-}" = "$SLURM_CONF" ] && exec "$(command -v srun)" "\$@"
echo "srun: refused, since SLURM_CONF does not name the private cluster" >&2
exit 1
WRAPPER
chmod +x "$dir/bin/srun"
slurmctld -c >/dev/null 2>&1
slurmd -N localhost >/dev/null 2>&1
for _ in $(seq 60); do
    if sinfo -h -o %T 2>/dev/null | grep -q idle; then
        echo "export SLURM_CONF='$SLURM_CONF' PATH='$dir/bin':\"\$PATH\""
        exit
    fi
    sleep 0.5
done
echo "SLURM did not start; see $dir/slurmctld.log and $dir/slurmd.log" >&2
exit 1
