CREATE TABLE sink WITH ('connector' = 'blackhole') AS SELECT * FROM answer;
