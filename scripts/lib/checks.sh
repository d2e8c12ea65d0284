# shellcheck shell=bash
# What scripts/lint and scripts/test share. It lies outside the checkout, so a fresh clone starts warm.

cache=${XDG_CACHE_HOME:-$HOME/.cache}/hone
checks_venv=$cache/venv

make_checks_venv() {
  "$(dirname "${BASH_SOURCE[0]}")/venv" "$checks_venv" bench checks
}
