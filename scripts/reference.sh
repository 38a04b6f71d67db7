#!/usr/bin/env bash
# ./dev reference
source "$(dirname "$0")/common.sh"

install_packages build test
configure developer
cmake --build build --target write_reference
build/cli/write_reference docs/reference
