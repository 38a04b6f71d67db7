etl_add_test(
  state_test
  SOURCES codec_test.cpp store_test.cpp sorted_entries_test.cpp
  LIBRARIES etl_engine)
