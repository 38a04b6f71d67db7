CREATE TABLE sink (id INT, how_many BIGINT, checksum BIGINT, PRIMARY KEY (id) NOT ENFORCED) WITH (
  'connector' = 'upsert-kafka',
  'key.format' = 'json',
  'value.format' = 'json',
  'topic' = '${output}',
  'properties.bootstrap.servers' = '${brokers}',
  'properties.enable.metrics.push' = 'false'
);

INSERT INTO sink SELECT * FROM answer;
