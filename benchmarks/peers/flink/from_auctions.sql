-- The mini-batches are those of Nexmark's own set-up.
SET 'table.exec.mini-batch.enabled' = '${mini_batches}';
SET 'table.exec.mini-batch.allow-latency' = '2 s';
SET 'table.exec.mini-batch.size' = '50000';

CREATE TABLE events (
  kind INT,
  ts TIMESTAMP(3),
  person ROW<id BIGINT, name STRING, email STRING, card STRING, city STRING, state STRING, extra STRING>,
  auction ROW<
    id BIGINT, item STRING, description STRING, initial_bid BIGINT, reserve BIGINT, expires TIMESTAMP(3),
    seller BIGINT, category BIGINT, extra STRING
  >,
  bid ROW<auction BIGINT, bidder BIGINT, price BIGINT, channel STRING, url STRING, extra STRING>,
  WATERMARK FOR ts AS ts - INTERVAL '4' SECOND
) WITH (
  'connector' = 'kafka',
  'format' = 'json',
  'topic' = '${topic}',
  'scan.startup.mode' = 'earliest-offset',
  'scan.bounded.mode' = 'latest-offset',
  'properties.bootstrap.servers' = '${brokers}',
  'properties.group.id' = '${run}',
  'properties.max.partition.fetch.bytes' = '${fetch_bytes}',
  'properties.max.poll.records' = '${poll_records}',
  'properties.receive.buffer.bytes' = '-1',
  'properties.enable.metrics.push' = 'false'
);

CREATE TABLE labels (id BIGINT, label STRING) WITH (
  'connector' = 'jdbc',
  'url' = '${url}',
  'username' = '${user}',
  'password' = '${password}',
  'table-name' = '${table}',
  'lookup.cache' = 'PARTIAL',
  'lookup.partial-cache.max-rows' = '10000'
);
