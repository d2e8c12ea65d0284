#!/usr/bin/env bash
#SBATCH --job-name=hone
#SBATCH --exclusive
#SBATCH --ntasks-per-node=1
#
# usage: sbatch --nodes=N slurm-agents.sh [MODEL TUNE_FLAG...]
#
# Runs an agent on each node. With a model, it tunes that for the nodes' hardware and ends. Without one, the agents
# work on the server's jobs until none wants them.
#
#   HONE_SERVER        HOST:PORT
#   HONE_CA            ca.pem, where the server has TLS
#   HONE_AGENT_TOKEN   the file of a token with the role agent
#   HONE_USER_TOKEN    the file of a token with the role user
#   HONE_IDLE          how long an agent waits for a job (default: 2m)
#   HONE_WITH_BUILDERS if set, each node also compiles, whenever its agent is not timing
#   HONE_BUILDER_TOKEN the file of a token with the role builder, for that
set -euo pipefail

agent=(--server "${HONE_SERVER:?give the server as HOST:PORT}")
user=("${agent[@]}")
builder=("${agent[@]}")
if [[ -n ${HONE_CA:-} ]]; then
  agent+=(--ca "$HONE_CA" --token-file "${HONE_AGENT_TOKEN:?give the file of a token for agents}")
  (($# == 0)) || user+=(--ca "$HONE_CA" --token-file "${HONE_USER_TOKEN:?give the file of a token for a user}")
  [[ -z ${HONE_WITH_BUILDERS:-} ]] ||
    builder+=(--ca "$HONE_CA" --token-file "${HONE_BUILDER_TOKEN:?give the file of a token for builders}")
fi

prefix=slurm-$SLURM_JOB_ID-
on_each_node() {
  # shellcheck disable=SC2016  # Each node fills in its own name.
  srun --overlap --cpu-bind=none bash -c 'exec "$@" --name "$0$SLURMD_NODENAME"' "$prefix" "$@" \
    --exit-when-idle "${HONE_IDLE:-2m}"
}

# The builders end with this script, so that they do not keep the nodes for other keys' jobs.
[[ -z ${HONE_WITH_BUILDERS:-} ]] || on_each_node hone builder "${builder[@]}" &
on_each_node hone-agent "${agent[@]}" &
agents=$!
if (($# == 0)); then
  wait "$agents"
  exit
fi

key=
while [[ -z $key ]]; do
  if ! kill -0 "$agents" 2>/dev/null; then
    echo "the agents ended before any had passed its self-test" >&2
    exit 1
  fi
  sleep 1
  key=$(hone devices "${user[@]}" | awk -v prefix="$prefix" 'index($1, prefix) == 1 && $5 ~ /idle|busy/ { key = $2 } END { print key }')
done
hone tune "$@" --device "$key" "${user[@]}"
