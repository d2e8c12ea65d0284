# shellcheck shell=bash
# Installs Debian packages, and touches nothing when they are all there.

# Debian's python3-* packages belong to this interpreter, whichever python3 comes first on PATH.
# shellcheck disable=SC2034
system_python=/usr/bin/python3

# One of CMakePresets.json, and its folder.
preset=${HONE_PRESET:-default}
export HONE_BUILD=build
[[ $preset == default ]] || HONE_BUILD=build-$preset

die() {
  printf 'error: %s\n' "$1" >&2
  shift
  (($# == 0)) || printf '  %s\n' "$@" >&2
  exit 1
}

is_debian() {
  command -v apt-get >/dev/null && grep -qsx 'ID=debian' /etc/os-release
}

# sudo may have to ask for a password.
can_be_root() {
  (($(id -u) == 0)) || { command -v sudo >/dev/null && { sudo -n true 2>/dev/null || [[ " $(id -nG) " == *" sudo "* ]]; }; }
}

is_installed() {
  [[ $(dpkg-query --show --showformat='${db:Status-Status}\n' "$1" 2>/dev/null) == installed* ]]
}

is_available() {
  [[ $(LC_ALL=C apt-cache policy "$1" 2>/dev/null) =~ Candidate:\ [0-9] ]]
}

# The major version of LLVM to build with: $HONE_LLVM, or 22 where the system has it, or else 19.
choose_llvm() {
  if [[ -n ${HONE_LLVM:-} ]]; then
    echo "$HONE_LLVM"
  elif [[ -d /usr/lib/llvm-22/include ]] || is_available llvm-22-dev; then
    echo 22
  else
    echo 19
  fi
}

# install_missing PACKAGE... Set HONE_NO_INSTALL=1 to provide their equivalents yourself.
install_missing() {
  [[ -z ${HONE_NO_INSTALL:-} ]] || return 0
  if ! command -v apt-get >/dev/null || ! command -v dpkg-query >/dev/null; then
    die "this script installs packages with apt, and this system has none." \
      "Install the equivalents of these, and run again with HONE_NO_INSTALL=1:" "$*"
  fi

  local package missing=() unknown=() as_root=()
  for package in "$@"; do
    is_installed "$package" || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0

  if (($(id -u) != 0)); then
    can_be_root ||
      die "packages are missing, and there is no sudo. As root, run:" "apt-get install ${missing[*]}"
    as_root=(sudo)
  fi
  echo "Installing ${missing[*]}" >&2
  # One broken third-party source must not stop an install that the others can serve.
  "${as_root[@]}" apt-get update -qq >&2 || echo "warning: apt-get update failed; using the old lists" >&2
  for package in "${missing[@]}"; do
    is_available "$package" || unknown+=("$package")
  done
  if ((${#unknown[@]} > 0)); then
    die "apt's sources do not offer: ${unknown[*]}" \
      "Install the equivalents and run again with HONE_NO_INSTALL=1."
  fi
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
    -o DPkg::Lock::Timeout=600 "${missing[@]}" >&2
}
