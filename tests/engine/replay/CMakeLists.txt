etl_add_test(
  replay_test
  SOURCES letter_test.cpp router_test.cpp
  LIBRARIES etl_engine)
