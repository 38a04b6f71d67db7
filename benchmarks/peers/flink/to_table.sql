CREATE TABLE sink (
  lsh STRING, nsrsbh STRING, qmyc STRING, qmz STRING, qm_sj STRING, yx_bz STRING, zghq_bz STRING, zghq_sj STRING,
  skssq STRING, swjg_dm STRING, swry_dm STRING, czsj STRING, ynsrsbh STRING, sjtbsj STRING, sjczbs STRING,
  PRIMARY KEY (nsrsbh, skssq) NOT ENFORCED
) WITH (
  'connector' = 'jdbc',
  'url' = '${url}',
  'username' = '${user}',
  'password' = '${password}',
  'table-name' = '${table}',
  'sink.buffer-flush.max-rows' = '${batch_rows}',
  'sink.buffer-flush.interval' = '${interval} ms'
);

INSERT INTO sink SELECT * FROM answer;
