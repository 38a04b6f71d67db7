etl_add_library(
  etl_config
  SOURCES job_error.cpp
  PUBLIC fmt::fmt)
