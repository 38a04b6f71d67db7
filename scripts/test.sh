#!/usr/bin/env bash
# ./dev test [--all] [--sanitize[=asan|tsan]] [PYTEST_ARG...]
source "$(dirname "$0")/common.sh"

presets=(developer)
pytest_arguments=()
for argument; do
  case $argument in
    --all) export ETL_ALL_TESTS=1 ;;
    --sanitize) presets=(asan tsan) ;;
    --sanitize=asan | --sanitize=tsan) presets=("${argument#*=}") ;;
    --sanitize=*) die "--sanitize takes asan or tsan" ;;
    *) pytest_arguments+=("$argument") ;;
  esac
done

install_packages build package test
use_python_tools
use_promtool
for preset in "${presets[@]}"; do build "$preset"; done
use_services

export UBSAN_OPTIONS=print_stacktrace=1:${UBSAN_OPTIONS:-}
export TSAN_OPTIONS=halt_on_error=1:second_deadlock_stack=1:suppressions=$ROOT/tests/sanitizers/tsan.supp:${TSAN_OPTIONS:-}

workers=$(($(nproc) < 3 ? 3 : 4)) # The tests mostly wait, and share one set of servers.
failed=()
for preset in "${presets[@]}"; do
  folder=$ROOT/$(build_folder "$preset")
  case $preset in
    asan) markers="not memory" slowdown=3 ;;
    tsan) markers="threaded and not memory" slowdown=5 ;;
    *) markers="" slowdown=1 ;;
  esac
  say "unit tests ($preset)"
  ctest --test-dir "$folder" --output-on-failure --no-tests=error --parallel "$(nproc)" ||
    failed+=("unit tests ($preset)")
  say "end-to-end tests ($preset)"
  ETL_ENGINE=$folder/etl-engine ETL_TIMEOUT_FACTOR=${ETL_TIMEOUT_FACTOR:-$slowdown} \
    pytest --numprocesses "$workers" --dist worksteal -m "$markers" "${pytest_arguments[@]}" || failed+=("end-to-end tests ($preset)")
done

if [[ -z ${KAFKA_BOOTSTRAP:-} ]]; then
  say "*** NOT TESTED: KAFKA. No broker could be downloaded, so the tests listed above as SKIPPED did not run. ***"
fi
((${#failed[@]} == 0)) || die "failed: ${failed[*]}"
