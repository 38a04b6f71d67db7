#!/usr/bin/env bash
# ./dev fuzz [--seconds N] [TARGET...]
source "$(dirname "$0")/common.sh"

INPUTS=tests/fuzz/inputs
FOLDER=$(build_folder fuzz)

seconds=60
if [[ ${1:-} == --seconds ]]; then
  [[ ${2:-} =~ ^[1-9][0-9]*$ ]] || die "--seconds takes a number above 0"
  seconds=$2
  shift 2
fi
known=("$INPUTS"/*)
known=("${known[@]##*/}")
(($#)) || set -- "${known[@]}"
for target; do
  [[ " ${known[*]} " == *" $target "* ]] || die "there is no target \"$target\"; there are: ${known[*]}"
done

install_packages build test fuzz
configure fuzz
cmake --build "$FOLDER" --target fuzzer --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}"

export UBSAN_OPTIONS=print_stacktrace=1:${UBSAN_OPTIONS:-}
failed=()
for target; do
  work=$FOLDER/runs/$target
  mkdir -p "$work/corpus"
  if ETL_FUZZ_TARGET=$target "$FOLDER/tests/fuzz/fuzzer" -max_total_time="$seconds" -max_len=4096 -timeout=10 \
    -print_final_stats=1 -artifact_prefix="$work/found-" "$work/corpus" "$INPUTS/$target" &>"$work/log"; then
    say "$target: nothing found in $(sed -n 's/^stat::number_of_executed_units: *//p' "$work/log") executions"
  else
    grep -av '^#[0-9]' "$work/log" | tail -n 60 >&2
    say "$target: failed; the whole report is in $work/log"
    failed+=("$target")
  fi
done
((${#failed[@]} == 0)) || die "failed: ${failed[*]}"
