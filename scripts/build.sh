#!/usr/bin/env bash
# ./dev build
source "$(dirname "$0")/common.sh"

(($# == 0)) || die "build takes no arguments"
install_packages build
build release
