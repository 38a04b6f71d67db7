#!/usr/bin/env bash
# ./dev run
source "$(dirname "$0")/common.sh"

(($# == 0)) || die "run takes no arguments; for a job of your own, use build/etl-engine"
install_packages build
build release

# The job keeps its checkpoints in its working folder, so a new folder makes each run the first.
scratch=$(mktemp --directory)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
example=$ROOT/examples/orders
say "running examples/orders/job.conf"
"$ROOT/build/etl-engine" --config "$example/job.conf" --embedded-kafka "orders=$example/orders.jsonl" \
  -i "database=$scratch/orders.db"
say "the table \"orders\" now holds:"
sqlite3 -readonly -box -nullvalue NULL orders.db 'SELECT * FROM orders ORDER BY 1'
