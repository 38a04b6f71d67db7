# shellcheck shell=bash
# Downloads the peers of ./dev bench --peers into the cache. Their versions are in the pom.xml or requirements.txt of each.

download_peer() {
  local list=$1 home=$2
  say "downloading what $list names"
  if [[ $list == *.xml ]]; then
    download_jars "$list" "$home" -DincludeScope=runtime
  else
    pip install --quiet --target "$home" --requirement "$list"
  fi
}

# Exports each peer's folder, as FLINK_PEER and so on. The report names a peer that has none.
use_peers() {
  local list name home
  install_packages broker peers
  for list in "$ROOT"/benchmarks/peers/*/{pom.xml,requirements.txt}; do
    name=$(basename "$(dirname "$list")")
    home=$CACHE/peer-$name-$(digest "$list")
    if fill_cache "$home" download_peer "$list" "$home"; then
      export "${name^^}_PEER=$home"
    else
      say "going on without $name"
    fi
  done
}
