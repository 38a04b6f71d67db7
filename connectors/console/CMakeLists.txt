etl_add_library(
  etl_console
  SOURCES console.cpp
  PUBLIC etl_engine)
