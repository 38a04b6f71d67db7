CREATE TABLE sink WITH (
  'connector' = 'kafka',
  'format' = 'json',
  'topic' = '${output}',
  'sink.delivery-guarantee' = '${guarantee}',
  'sink.transactional-id-prefix' = '${run}',
  'properties.bootstrap.servers' = '${brokers}',
  'properties.transaction.timeout.ms' = '600000',
  'properties.batch.size' = '262144',
  'properties.linger.ms' = '${linger}',
  'properties.send.buffer.bytes' = '-1',
  'properties.enable.metrics.push' = 'false'
) AS SELECT * FROM answer;
