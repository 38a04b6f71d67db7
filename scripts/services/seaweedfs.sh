# shellcheck shell=bash
# SeaweedFS as an S3 server: one process that is master, volume server, filer and gateway.

SEAWEEDFS_VERSION=${ETL_SEAWEEDFS_VERSION:-4.18}
SEAWEEDFS_HOME=$CACHE/seaweedfs-$SEAWEEDFS_VERSION

start_seaweedfs() {
  local folder=$1 port=$((18333 + PORT_OFFSET)) secret deadline=$((SECONDS + START_TIMEOUT_SECONDS))
  fill_cache "$SEAWEEDFS_HOME" micromamba create --yes --quiet --root-prefix "$CACHE/mamba" --prefix "$SEAWEEDFS_HOME" \
    --override-channels --channel conda-forge "seaweedfs=$SEAWEEDFS_VERSION"
  secret=$(new_password)
  cat >"$folder/s3.json" <<END
{"identities": [{"name": "etl", "credentials": [{"accessKey": "etl", "secretKey": "$secret"}],
                 "actions": ["Admin", "Read", "List", "Tagging", "Write"]}]}
END
  mkdir "$folder/data"
  launch "$folder" KILL "Start Seaweed S3 API Server" "$SEAWEEDFS_HOME/bin/weed" -logtostderr server \
    -dir="$folder/data" -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.peers=none -master.telemetry=false \
    -master.port=$((port + 1)) -master.port.grpc=$((port + 2)) -master.volumeSizeLimitMB=1024 \
    -volume.port=$((port + 3)) -volume.port.grpc=$((port + 4)) -volume.max=64 -volume.minFreeSpace=100MiB \
    -filer -filer.port=$((port + 5)) -filer.port.grpc=$((port + 6)) -filer.localSocket="$folder/filer.socket" \
    -s3 -s3.ip.bind=127.0.0.1 -s3.port="$port" -s3.port.grpc=$((port + 7)) -s3.port.iceberg=0 \
    -s3.localSocket="$folder/s3.socket" -s3.config="$folder/s3.json"
  # The gateway listens a little after it says so.
  until (: <>"/dev/tcp/127.0.0.1/$port") 2>/dev/null; do
    ((SECONDS < deadline)) || die "the S3 gateway does not listen"
    sleep 0.1
  done
  exports S3_ENDPOINT="http://127.0.0.1:$port" S3_ACCESS_KEY=etl S3_SECRET_KEY="$secret" >"$folder/env"
}
