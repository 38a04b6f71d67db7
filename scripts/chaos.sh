#!/usr/bin/env bash
# ./dev chaos [--seed S] [--faults N] [--rows N] [--mistake NAME] [--cdc]
#
# Builds the engine and starts servers that tests/chaos/run.py may kill. docs/fault-testing.md describes the run.
source "$(dirname "$0")/common.sh"

use_python_tools
run=(env PYTHONPATH=tests/e2e python tests/chaos/run.py "$@")
mistake="" previous=""
for argument; do
  case $argument in
    -h | --help) exec "${run[@]}" ;;
    --mistake=*) mistake=${argument#*=} ;;
    *) [[ $previous != --mistake ]] || mistake=$argument ;;
  esac
  previous=$argument
done
"${run[@]}" --only-check-arguments
install_packages build test

# Not under the home folder, which the account that runs PostgreSQL for root cannot enter.
scratch=$(mktemp --directory /var/tmp/etl-engine-chaos-XXXXXX)
chmod 711 "$scratch"
export ETL_SERVICES_DIR=$scratch/servers ETL_PORT_OFFSET=$((${ETL_PORT_OFFSET:-0} + 700))
# From 4.3 on, a broker that is killed during a commit can leave that transaction open for ever (KAFKA-20734).
export ETL_KAFKA_VERSION=${ETL_KAFKA_VERSION:-4.1.2}

passed=false
clean_up() {
  local log
  trap '' HUP INT TERM
  set +e
  jobs -p | xargs --no-run-if-empty kill 2>/dev/null
  wait
  mkdir -p "$scratch/logs"
  for log in "$ETL_SERVICES_DIR"/*/log; do
    [[ -e $log ]] && cp "$log" "$scratch/logs/$(basename "$(dirname "$log")").log"
  done
  "$ROOT/dev" services down
  rm -rf "$ETL_SERVICES_DIR" "$scratch/source"
  if $passed; then rm -rf "$scratch"; else say "the logs and the job's files are kept in $scratch"; fi
}
trap clean_up EXIT

source=$ROOT
if [[ -n $mistake ]]; then
  source=$scratch/source
  mkdir "$source"
  tar --create --exclude=./build --exclude='./.*' . | tar --extract --directory "$source"
  git -C "$source" apply "$ROOT/tests/chaos/mistakes/$mistake.patch"
fi
(
  cd "$source"
  configure developer
  cmake --build build --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" --target etl-engine-faults chaos_draw
)

mysql=mariadb
if command -v micromamba >/dev/null; then mysql=mysql; else say "there is no micromamba, so MariaDB stands in for MySQL"; fi
"$ROOT/dev" services up kafka postgres $mysql
unset MARIADB_URL
exports=$("$ROOT/dev" services env)
eval "$exports"

# In the background, since only then does a signal end the wait at once.
"${run[@]}" --folder "$scratch" --build "$source/build" &
wait $!
passed=true
