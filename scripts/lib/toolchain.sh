# shellcheck shell=bash
# Finds or installs the compiler and the libraries that hone builds with. They are Debian's where those are installed
# or can be, and otherwise conda-forge's, in the user's home. HONE_PACKAGES=debian or conda decides it instead.
lib=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
source "$lib/debian.sh"

debian_packages=(
  ccache cmake flatbuffers-compiler libcli11-dev libcpp-httplib-dev libflatbuffers-dev libgmock-dev
  libgrpc++-dev libgtest-dev libonnx-dev libprotobuf-dev libseccomp-dev libspdlog-dev libsqlite3-dev libssl-dev
  libxgboost-dev libzip-dev libzstd-dev ninja-build nlohmann-json3-dev pkg-config prometheus-cpp-dev
  protobuf-compiler protobuf-compiler-grpc zlib1g-dev
)
conda_prefix=${XDG_DATA_HOME:-$HOME/.local/share}/hone/conda

llvm_packages() { printf '%s\n' "clang-$1" "liblld-$1-dev" "lld-$1" "llvm-$1-dev"; }

missing_debian_packages() {
  local package
  for package in "${debian_packages[@]}" $(llvm_packages "$(choose_llvm)"); do
    is_installed "$package" || echo "$package"
  done
}

choose_packages() {
  local built=$lib/../../$HONE_BUILD/CMakeCache.txt
  if [[ -n ${HONE_PACKAGES:-} ]]; then
    echo "$HONE_PACKAGES"
  elif grep -qsF "CMAKE_PREFIX_PATH:UNINITIALIZED=$conda_prefix" "$built"; then
    echo conda
  elif [[ -n ${HONE_NO_INSTALL:-} || -z $(missing_debian_packages) ]] || { is_debian && can_be_root; }; then
    echo debian
  else
    echo conda
  fi
}

packages=$(choose_packages)
[[ $packages == debian || $packages == conda ]] || die "HONE_PACKAGES is debian or conda, not $packages"
if [[ $packages == conda ]]; then
  export PATH=$conda_prefix/bin:$PATH
  # shellcheck disable=SC2034
  system_python=$conda_prefix/bin/python
fi

install_from_conda() {
  local wanted=$lib/../requirements/conda.txt manager verb=create
  ! cmp -s "$wanted" "$conda_prefix/installed.txt" || return 0
  if ! manager=$(command -v micromamba mamba conda | head -n 1) || [[ -z $manager ]]; then
    local advice=("Put micromamba, mamba or conda on PATH. All then comes from conda-forge, and needs no root.")
    ! is_debian || advice+=("Or as root, run: apt-get install $(missing_debian_packages | xargs)")
    die "hone needs a compiler and libraries that are not installed." "${advice[@]}"
  fi
  [[ ! -d $conda_prefix/conda-meta ]] || verb=install
  echo "Installing the packages of scripts/requirements/conda.txt into $conda_prefix" >&2
  "$manager" "$verb" --yes --quiet --prefix "$conda_prefix" --override-channels --channel conda-forge \
    --file "$wanted" >&2
  cp "$wanted" "$conda_prefix/installed.txt"
}

install_toolchain() {
  if [[ $packages == conda ]]; then
    install_from_conda
    return
  fi
  local llvm for_llvm
  install_missing "${debian_packages[@]}"
  llvm=$(choose_llvm)
  mapfile -t for_llvm < <(llvm_packages "$llvm")
  install_missing "${for_llvm[@]}"
  [[ $preset == default ]] || install_missing "libclang-rt-$llvm-dev" "llvm-$llvm"
}

# What CMake must be told, a NAME=VALUE on each line.
toolchain_settings() {
  if [[ $packages == conda ]]; then
    printf '%s\n' HONE_LLVM=22 "CMAKE_PREFIX_PATH=$conda_prefix" "CMAKE_C_COMPILER=$conda_prefix/bin/clang" \
      "CMAKE_CXX_COMPILER=$conda_prefix/bin/clang++"
  else
    local llvm
    llvm=$(choose_llvm)
    printf '%s\n' "HONE_LLVM=$llvm" "CMAKE_C_COMPILER=clang-$llvm" "CMAKE_CXX_COMPILER=clang++-$llvm"
  fi
}

# One job a core, but a compiler that reads LLVM's or gRPC's headers takes about a gigabyte.
build_jobs() {
  local cores bytes limit
  cores=$(nproc)
  bytes=$(($(awk '/^MemAvailable:/ { print $2 }' /proc/meminfo) << 10))
  limit=$(cat /sys/fs/cgroup/memory.max 2>/dev/null || true)
  if [[ $limit =~ ^[0-9]+$ ]] && ((limit < bytes)); then bytes=$limit; fi
  local fit=$((bytes >> 30))
  echo $((fit < 1 ? 1 : fit < cores ? fit : cores))
}
