# shellcheck shell=bash
# What all commands of ./dev share. Sourcing this file moves to the project root.

set -euo pipefail
shopt -s inherit_errexit

ROOT=$(dirname "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")")
CACHE=${XDG_CACHE_HOME:-${HOME:-$(getent passwd "$UID" | cut -d: -f6)}/.cache}/etl-engine
cd "$ROOT"

say() { echo "dev: $*" >&2; }

die() {
  say "$*"
  exit 1
}

in_ci() { [[ ${CI:-} == true ]]; }

# packages_of GROUP...: prints the packages in these groups of packages.txt, on one line.
packages_of() {
  local group packages all=()
  while read -r group packages; do
    [[ -n $group && " $* " == *" $group "* ]] && all+=("$packages")
  done <scripts/packages.txt
  echo "${all[*]}"
}

# install_packages GROUP...: installs what is missing of these groups of packages.txt.
install_packages() {
  local package installed missing=() sudo=()
  installed=$(dpkg-query --show --showformat='${db:Status-Status}:${Package} ' 2>/dev/null) || {
    say "this is not Debian; relying on you for the groups \"$*\" of scripts/packages.txt"
    return 0
  }
  for package in $(packages_of "$@"); do
    [[ " $installed" == *" installed:$package "* ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0

  say "installing ${missing[*]}"
  if ((EUID != 0)); then
    command -v sudo >/dev/null || die "there is no sudo; as root, run: apt-get install ${missing[*]}"
    sudo=(sudo)
  fi
  local apt=("${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 -o Dpkg::Use-Pty=0)
  "${apt[@]}" update >&2 || say "some package lists could not be updated; trying with those at hand"
  "${apt[@]}" install --yes --no-install-recommends "${missing[@]}" >/dev/null
}

# digest FILE: prints a short name for the file's content.
digest() { sha256sum <"$1" | cut -c1-16; }

# fill_cache FOLDER COMMAND...: has the command fill the folder, unless it has done so before.
# Callers take turns, and an interrupted attempt is discarded.
fill_cache() {
  local folder=$1
  mkdir -p "$CACHE"
  (
    flock 9
    [[ -e $folder/.complete ]] && exit
    rm -rf "$folder"
    "${@:2}" 9>&- >&2 && touch "$folder/.complete"
  ) 9>"$folder.lock"
}

# download_jars POM FOLDER [MAVEN_ARGUMENT...]
download_jars() {
  mvn --batch-mode --quiet --strict-checksums --file "$1" -DoutputDirectory="$2" "${@:3}" \
    org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies
}

create_venv() {
  say "installing the Python tools"
  PATH=/usr/bin:$PATH python3 -m venv "$1" && "$1/bin/pip" install --quiet --requirement scripts/requirements.txt
}

# Puts the Python tools of requirements.txt first on the PATH.
use_python_tools() {
  local venv
  venv=$CACHE/venv-$(digest scripts/requirements.txt)
  install_packages python
  fill_cache "$venv" create_venv "$venv"
  PATH=$venv/bin:$PATH
}

unpack_promtool() {
  say "downloading promtool"
  mkdir -p "$1" && cd "$1" && apt-get -qq -o APT::Sandbox::User="$(id -un)" download prometheus &&
    dpkg-deb --fsys-tarfile prometheus_*.deb | tar --extract ./usr/bin/promtool && rm prometheus_*.deb
}

# Puts promtool on the PATH. Its package is not installed, since that would start a server on every address.
use_promtool() {
  command -v promtool >/dev/null && return
  fill_cache "$CACHE/promtool" unpack_promtool "$CACHE/promtool" || say "no promtool; apt-get update may help"
  PATH=$CACHE/promtool/usr/bin:$PATH
}

# configure PRESET: runs CMake, showing only its warnings and errors.
configure() { cmake --preset "$1" --log-level=WARNING >/dev/null; }

# build_folder PRESET: prints the binaryDir that CMakePresets.json gives the preset.
build_folder() {
  case $1 in
    release | developer) echo build ;;
    *) echo "build/$1" ;;
  esac
}

# build PRESET
build() {
  configure "$1"
  cmake --build "$(build_folder "$1")" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}"
}

# The status of `services up` when the databases are up but the broker could not be downloaded.
readonly NO_BROKER=3

# Exports the servers' addresses. Servers that were down are started, and stopped when this script ends.
use_services() {
  local status=0 exports
  "$ROOT/dev" services env &>/dev/null || trap '"$ROOT/dev" services down' EXIT
  "$ROOT/dev" services up || status=$?
  if ((status == NO_BROKER)) && ! in_ci; then
    say "going on without a Kafka broker"
  elif ((status != 0)); then
    exit "$status"
  fi
  exports=$("$ROOT/dev" services env)
  eval "$exports"
}
