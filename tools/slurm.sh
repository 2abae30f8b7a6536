#!/usr/bin/env bash
# Starts or stops a SLURM of one node that listens on loopback only, for the tests.
# Needs root, and Debian's slurmctld, slurmd, slurm-client and munge.
set -euo pipefail

[[ $# == 2 && $1 =~ ^(start|stop)$ ]] || { echo "usage: $0 start|stop FOLDER" >&2; exit 64; }
folder=$(realpath -m "$2")
host=$(hostname -s)
export SLURM_CONF=$folder/slurm.conf

fail() { echo "$0: $*" >&2; exit 1; }

# A pid file can outlive its daemon, and the number then belongs to some other process.
running() {
  local pid
  pid=$(cat "$folder/$1.pid" 2>/dev/null) && [[ $pid && $(ps -o stat=,comm= -p "$pid") == [^Z]*" $1" ]]
}

wait_until() {
  for _ in {1..200}; do "$@" && return; sleep 0.2; done
  return 1
}

stopped() { ! running "$1"; }
no_jobs() { [[ -z $(squeue --noheader) ]]; }
node_is_idle() { [[ $(sinfo --noheader --format=%t 2>/dev/null) == idle ]]; }

stop() {
  if running slurmctld; then
    scancel --partition=test
    wait_until no_jobs || true
  fi
  for daemon in slurmd slurmctld munged; do
    if running $daemon; then
      kill "$(<"$folder/$daemon.pid")"
      wait_until stopped $daemon || fail "$daemon does not stop"
    fi
  done
}

configure() {
  cat >"$SLURM_CONF" <<CONF
ClusterName=fdbids-test
SlurmctldHost=$host(127.0.0.1)
SlurmctldPort=16817
SlurmdPort=16818
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket=$folder/munge.socket
StateSaveLocation=$folder/state
SlurmdSpoolDir=$folder/spool
SlurmctldPidFile=$folder/slurmctld.pid
SlurmdPidFile=$folder/slurmd.pid
SlurmctldLogFile=$folder/slurmctld.log
SlurmdLogFile=$folder/slurmd.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0
SlurmdParameters=config_overrides
NodeName=$host NodeAddr=127.0.0.1 CPUs=2 RealMemory=8000
PartitionName=test Nodes=$host Default=YES State=UP
CONF
}

start() {
  [[ $EUID == 0 ]] || fail "slurmd must run as root"
  for program in mungekey munged slurmctld slurmd sbatch; do
    command -v $program >/dev/null || fail "install slurmctld, slurmd, slurm-client and munge"
  done
  # The daemons listen on the address that the machine's name resolves to.
  [[ $(getent ahostsv4 "$(hostname)" | head -1) == "127.0.0.1 "* ]] ||
    fail "$(hostname) must resolve to 127.0.0.1, or SLURM would listen elsewhere; see /etc/hosts"
  stop
  rm -rf "$folder"/{state,spool}
  mkdir -p "$folder"/{state,spool}
  configure
  mungekey --create --force --keyfile="$folder/munge.key"
  munged --force --key-file="$folder/munge.key" --socket="$folder/munge.socket" \
    --pid-file="$folder/munged.pid" --log-file="$folder/munged.log" --seed-file="$folder/munge.seed"
  slurmctld
  slurmd
  wait_until node_is_idle || { stop; fail "the node did not come up; see the logs in $folder"; }
  echo "SLURM is up. To use it: export SLURM_CONF=$SLURM_CONF"
}

"$1"
