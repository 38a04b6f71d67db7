#!/usr/bin/env bash
# ./dev pytest [--all] [PYTEST_ARG...]
source "$(dirname "$0")/common.sh"

if [[ ${1:-} == --all ]]; then
  export ETL_ALL_TESTS=1
  shift
fi

use_python_tools
use_promtool
use_services
pytest "$@"
