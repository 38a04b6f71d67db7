#!/usr/bin/env bash
# ./dev bench [--peers] [ARGUMENT...]
source "$(dirname "$0")/common.sh"
source benchmarks/peers/install.sh

install_packages build test bench
use_python_tools
build developer
use_services
if [[ " $* " == *" --peers "* ]]; then
  use_peers
  PYTHONPATH=benchmarks python -m peers "$@"
else
  python benchmarks/run.py "$@"
fi
