"""Measures the engine beside Flink, Spark, SeaTunnel and DuckDB. docs/benchmarks.md gives the method."""
