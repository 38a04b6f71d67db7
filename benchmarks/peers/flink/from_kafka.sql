CREATE TABLE events (message ROW<data ROW<
  LSH STRING, NSRSBH STRING, QMYC STRING, QMZ STRING, QM_SJ STRING, YX_BZ STRING, ZGHQ_BZ STRING, ZGHQ_SJ STRING,
  SKSSQ STRING, SWJG_DM STRING, SWRY_DM STRING, CZSJ STRING, YNSRSBH STRING, SJTBSJ STRING, SJCZBS STRING
>>) WITH (
  'connector' = 'kafka',
  'format' = 'json',
  'topic' = '${topic}',
  'scan.startup.mode' = 'earliest-offset',
  'scan.bounded.mode' = '${bound}',
  'properties.bootstrap.servers' = '${brokers}',
  'properties.group.id' = '${run}',
  'properties.max.partition.fetch.bytes' = '${fetch_bytes}',
  'properties.max.poll.records' = '${poll_records}',
  'properties.receive.buffer.bytes' = '-1',
  'properties.enable.metrics.push' = 'false'
);
