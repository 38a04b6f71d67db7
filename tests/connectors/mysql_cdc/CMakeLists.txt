etl_add_test(
  mysql_cdc_test
  SOURCES position_test.cpp schema_test.cpp
  LIBRARIES etl_mysql_cdc)
