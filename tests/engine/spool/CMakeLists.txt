etl_add_test(
  spool_test
  SOURCES spool_test.cpp
  LIBRARIES etl_engine)
