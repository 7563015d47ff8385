# Shared by the scripts: installing packages, and configuring and building the project.
# shellcheck shell=bash

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
jobs=${WEFT_JOBS:-$(nproc 2>/dev/null || getconf _NPROCESSORS_ONLN)}

# Without these, ccache gives up on files that use a precompiled header.
export CCACHE_SLOPPINESS=${CCACHE_SLOPPINESS:-pch_defines,time_macros}

say() { printf '%s\n' "$*" >&2; }

die() {
  say "error: $*"
  exit 1
}

has() { command -v "$1" >/dev/null; }

uses_apt() { has apt-get && has dpkg-query; }

is_installed() { [[ $(dpkg-query -W -f '${db:Status-Status}\n' "$1" 2>/dev/null) =~ ^installed ]]; }

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

update_package_lists() {
  [[ -z ${package_lists_are_fresh:-} ]] || return 0
  package_lists_are_fresh=1
  # One unreachable third-party source fails the update, yet the install may well succeed.
  as_root apt-get update -qq >&2 || say "warning: some package lists could not be updated"
}

# require_packages <Debian package>...
# Installs those that are missing. Without apt it names them, and leaves the check to CMake.
require_packages() {
  if ! uses_apt; then
    say "This needs your system's equivalents of the Debian packages: $*"
    return
  fi
  local package missing=()
  for package in "$@"; do
    is_installed "$package" || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0

  say "Missing packages: ${missing[*]}"
  ((EUID == 0)) || has sudo || die "as root, run: apt-get install ${missing[*]}"
  update_package_lists
  # At a terminal, apt shows what else it would add or replace, and asks.
  local install=(apt-get install --no-install-recommends)
  [[ -t 0 ]] || install=(env DEBIAN_FRONTEND=noninteractive "${install[@]}" --yes -qq)
  as_root "${install[@]}" "${missing[@]}" >&2 || die "could not install ${missing[*]}"
}

has_recent_boost() {
  local prefix version
  for prefix in "${Boost_ROOT:-}" "${BOOST_ROOT:-}" /usr/local /usr; do
    [[ -f $prefix/include/boost/version.hpp ]] || continue
    version=$(awk '/^#define BOOST_VERSION / { print $3 }' "$prefix/include/boost/version.hpp")
    ((version >= 108100))
    return
  done
  return 1
}

# The distribution's default Boost if that is recent enough. Debian 12's is 1.74.
boost_package() {
  local version
  version=$(LC_ALL=C apt-cache policy libboost-dev | awk '$1 == "Candidate:" { print $2 }')
  if [[ $version == [0-9]* ]] && dpkg --compare-versions "$version" ge 1.81; then
    echo libboost-dev
  else
    echo libboost1.81-dev
  fi
}

# Everything that the library, the tests and the examples need.
require_build_packages() {
  if ! uses_apt; then
    say "weft needs a C++20 compiler, CMake 3.21, Highway 1.0.3, Boost 1.81 (headers)," \
      "range-v3 0.12, oneTBB 2021, hwloc 2.5, Catch2 2.13 and CLI11 2.1, or later versions." \
      "libzip 1.7 and DLPack 0.6 are optional."
    return
  fi
  local packages=(libhwy-dev librange-v3-dev libtbb-dev libhwloc-dev catch2
    libzip-dev libdlpack-dev libcli11-dev)
  has "${CXX:-c++}" || packages+=(g++)
  has cmake || packages+=(cmake)
  has ninja || packages+=(ninja-build)
  if ! has_recent_boost; then
    if ((EUID == 0)) || has sudo; then update_package_lists; fi
    packages+=("$(boost_package)")
  fi
  require_packages "${packages[@]}"
}

# Has CMake use Ninja and ccache, if they are there.
use_fast_tools() {
  if has ninja; then export CMAKE_GENERATOR=${CMAKE_GENERATOR:-Ninja}; fi
  if has ccache; then export CMAKE_CXX_COMPILER_LAUNCHER=${CMAKE_CXX_COMPILER_LAUNCHER-ccache}; fi
}

# configure <preset> <build directory> [CMake option]...
# Quiet unless it fails.
configure() {
  local preset=$1 directory=$2 output
  shift 2
  use_fast_tools
  if ! output=$(cmake -S "$root" -B "$directory" --preset "$preset" "$@" 2>&1); then
    say "$output"
    die "CMake could not configure $directory"
  fi
}

# build <build directory> [option of cmake --build]...
build() {
  local directory=$1
  shift
  cmake --build "$directory" --parallel "$jobs" "$@" >&2
}

# run_tests <build directory> [option of ctest]...
run_tests() {
  local directory=$1
  shift
  ctest --test-dir "$directory" --parallel "$jobs" --output-on-failure --no-tests=error "$@"
}
