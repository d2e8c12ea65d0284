#!/usr/bin/env bash
#SBATCH --job-name=hone-builders
#SBATCH --ntasks-per-node=1
#
# usage: sbatch --nodes=N --cpus-per-task=CORES slurm-builders.sh [BUILDER_FLAG...]
#
# Runs a builder on each node, until the server has had no job for a while. Builders time nothing, so they may
# share their nodes, and may be preempted.
#
#   HONE_SERVER         HOST:PORT
#   HONE_CA             ca.pem, where the server has TLS
#   HONE_BUILDER_TOKEN  the file of a token with the role builder
#   HONE_IDLE           how long a builder waits for a job (default: 2m)
set -euo pipefail

flags=(--server "${HONE_SERVER:?give the server as HOST:PORT}" --exit-when-idle "${HONE_IDLE:-2m}")
[[ -z ${HONE_CA:-} ]] ||
  flags+=(--ca "$HONE_CA" --token-file "${HONE_BUILDER_TOKEN:?give the file of a token for builders}")

# Some versions of srun do not inherit --cpus-per-task.
export SRUN_CPUS_PER_TASK=${SLURM_CPUS_PER_TASK:-1}
# shellcheck disable=SC2016  # Each node fills in its own name and cores.
srun bash -c 'exec hone builder --name "$0$SLURMD_NODENAME" --cores "$SLURM_CPUS_ON_NODE" "$@"' \
  "slurm-$SLURM_JOB_ID-" "${flags[@]}" "$@"
